"""What the end-to-end tests stand on. Each module is a pytest plugin, so its fixtures need no import."""
