//! Lines of progress, above a bar that shows only on a terminal.

use std::io::{self, IsTerminal, Write};

use crate::api::DrainProgress;
use crate::cli::output::print_text;
use crate::model::one_line;

const WIDTH: u64 = 30;

/// Writes a line to standard error, and carries on if nobody reads it.
pub fn print_error(line: &str) {
    drop(writeln!(io::stderr(), "{}", one_line(line)));
}

#[derive(Default)]
pub struct ProgressBar {
    drawn: bool,
}

impl ProgressBar {
    pub fn print(&mut self, line: &str) -> anyhow::Result<()> {
        self.clear();
        print_text(&(one_line(line) + "\n"))
    }

    pub fn print_error(&mut self, line: &str) {
        self.clear();
        print_error(line);
    }

    pub fn draw(&mut self, DrainProgress { total, gone }: DrainProgress) {
        if total > 0 && io::stderr().is_terminal() {
            let done = "#".repeat((u64::from(gone.min(total)) * WIDTH / u64::from(total)) as usize);
            drop(write!(io::stderr(), "\r[{done:-<0$}] {gone}/{total} pods\x1b[K", WIDTH as usize));
            self.drawn = true;
        }
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            drop(write!(io::stderr(), "\r\x1b[K"));
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.clear();
    }
}
