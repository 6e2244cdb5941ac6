fn main() -> std::process::ExitCode {
    bailiff::agent_main()
}
