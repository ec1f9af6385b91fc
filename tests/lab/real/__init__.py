"""The real cloud: see docs/development/real-cloud.md."""
