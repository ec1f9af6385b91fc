fn main() -> std::process::ExitCode {
    heat_watchdog::main()
}
