//! Runs a long command behind one line of progress.

use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// How much of a failed command's output its error shows.
const LINES_SHOWN: usize = 150;
/// A step that ends sooner leaves no line behind.
const WORTH_MENTION: Duration = Duration::from_secs(2);
/// The pause between progress lines in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// What a command printed on both streams, and whether it succeeded.
pub struct Finished {
    pub success: bool,
    pub lines: Vec<String>,
}

/// The last `count` lines, as one text.
pub fn tail(lines: &[impl AsRef<str>], count: usize) -> String {
    let last = &lines[lines.len().saturating_sub(count)..];
    last.iter()
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Runs `command`, which must succeed. `title` says what it does: "building the module".
pub fn run(title: &str, command: &mut Command) -> Result<()> {
    let finished = attempt(title, command)?;
    if !finished.success {
        bail!("{title} failed:\n{}", tail(&finished.lines, LINES_SHOWN));
    }
    Ok(())
}

/// Runs `command` and leaves its failure to the caller.
pub fn attempt(title: &str, command: &mut Command) -> Result<Finished> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("{title}: cannot start {:?}", command.get_program()))?;
    let (sender, receiver) = mpsc::channel();
    forward_lines(child.stdout.take(), sender.clone(), |line| line);
    forward_lines(child.stderr.take(), sender, |line| line);

    let mut progress = Progress::new(title);
    let mut lines = Vec::new();
    loop {
        match receiver.recv_timeout(Duration::from_millis(500)) {
            Ok(line) => lines.push(line),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        progress.show(lines.last().map_or("", String::as_str));
    }
    progress.finish();
    Ok(Finished {
        success: child.wait()?.success(),
        lines,
    })
}

/// The standard output of a quick command, which must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot start {program:?}"))?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Sends each line of `stream` from a thread of its own.
pub fn forward_lines<T: Send + 'static>(
    stream: Option<impl Read + Send + 'static>,
    sender: Sender<T>,
    wrap: impl Fn(String) -> T + Send + 'static,
) -> Option<thread::JoinHandle<()>> {
    let stream = BufReader::new(stream?);
    Some(thread::spawn(move || {
        for line in stream.split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line)
                .trim_end_matches('\r')
                .to_owned();
            if sender.send(wrap(line)).is_err() {
                break;
            }
        }
    }))
}

/// One line that is redrawn on a terminal, and repeated now and then in a log.
struct Progress<'a> {
    title: &'a str,
    started: Instant,
    due: Duration,
    terminal: bool,
}

impl<'a> Progress<'a> {
    fn new(title: &'a str) -> Self {
        let terminal = std::io::stderr().is_terminal();
        Self {
            title,
            started: Instant::now(),
            due: WORTH_MENTION,
            terminal,
        }
    }

    fn show(&mut self, latest: &str) {
        let elapsed = self.started.elapsed();
        if elapsed < self.due {
            return;
        }
        let line = format!(
            "{} ({} s): {}",
            self.title,
            elapsed.as_secs(),
            latest.trim()
        );
        let line: String = line.chars().filter(|c| !c.is_control()).take(79).collect();
        if self.terminal {
            eprint!("\r{line}\x1b[K");
            self.due = elapsed + Duration::from_millis(200);
        } else {
            eprintln!("{line}");
            self.due = elapsed + LOG_INTERVAL;
        }
    }

    fn finish(self) {
        let elapsed = self.started.elapsed();
        if elapsed >= WORTH_MENTION {
            let clear = if self.terminal { "\r\x1b[K" } else { "" };
            eprintln!("{clear}{} took {} s", self.title, elapsed.as_secs());
        }
    }
}
