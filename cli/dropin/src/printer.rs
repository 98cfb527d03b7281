//! Turns a run's events into perftest's output, as they come.

use std::io::Write;

use anyhow::{Context, Result};
use ib_rdma_lat::logic::options::{ReportUnit, Role, Test};
use rdmalat_model::series::{self, Source};
use rdmalat_model::{Event, Fields, Measurement, SavedRun, Tester, Word};
use rdmalat_term::{OutputFile, Work};
use rdmalat_views::perftest::{self, Layout, RULE};

use crate::cpu_use::Ticks;
use crate::header::{self, text};
use crate::request::{Figure, Request};

pub(crate) struct Printer<'a, W> {
    request: &'a Request,
    out: W,
    layout: Layout,
    /// The test, without figures: for rows that come of no result of this end.
    test: Measurement,
    addresses: Vec<Fields>,
    has_table: bool,
    ticks: Ticks,
    /// Has the rows so far.
    source: Source,
}

impl<'a, W: Write> Printer<'a, W> {
    pub(crate) fn new(request: &'a Request, engine: Tester, out: W) -> Self {
        let options = &request.options;
        let mut test = Measurement {
            engine,
            test: Word::Known(options.test),
            op: Word::Known(options.op),
            qp: Word::Known(options.qp),
            ..Measurement::default()
        };
        test.set("bidir", u8::from(options.bidir));
        test.set("qps", options.qps());
        let unit = options.report_unit.unwrap_or(ReportUnit::Mebibytes);
        let run = SavedRun {
            options: Some(options.to_string()),
            ..SavedRun::default()
        };
        Self {
            request,
            out,
            layout: Layout::new(options.test, options.duration.is_some(), unit),
            test,
            addresses: Vec::new(),
            has_table: false,
            ticks: Ticks::default(),
            source: Source {
                name: String::new(),
                run,
            },
        }
    }

    pub(crate) fn show(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Listening(_) => self.frame(header::WAITING),
            Event::Other(kind, fields) => match &*kind {
                "address" => {
                    self.addresses.push(fields);
                    Ok(())
                }
                "connected" => self.open(&fields),
                "served" => self.clients_row(&fields),
                _ => Ok(()),
            },
            // perftest has no row for a size that failed.
            Event::Result(result) if !result.partial && !self.request.is_endless => {
                self.row(*result)
            }
            Event::Interval(it) if self.request.is_endless => {
                let seconds = it.length_us / 1e6;
                let is_whole = (self.request.options.interval)
                    .is_some_and(|period| seconds * 2e3 > period.0 as f64);
                self.source.run.results.clear();
                match is_whole {
                    true => self.row(self.stream(it.size, it.samples, it.samples as f64 / seconds)),
                    false => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// Ends the table of a run that went well.
    pub(crate) fn close(&mut self) -> Result<()> {
        if self.has_table {
            self.frame(RULE)
        } else {
            Ok(())
        }
    }

    /// What the rows fall short of.
    pub(crate) fn shortfalls(&self) -> Vec<String> {
        let rows = &self.source.run.results;
        let lost = rows
            .iter()
            .filter_map(|row| Some((row.size, row.number("lost").filter(|&lost| lost != 0)?)));
        let lost = lost.map(|(size, lost)| format!("{lost} datagrams of {size} bytes never came"));
        // As in perftest, one size that keeps a limit is enough.
        let missed = self.request.limits.iter().filter_map(|&(figure, limit)| {
            let best = rows
                .iter()
                .map(|row| self.figure(figure, row))
                .reduce(f64::max)?;
            let name = if figure == Figure::Bandwidth {
                "bandwidth"
            } else {
                "message rate"
            };
            (best < limit).then(|| format!("the {name}, {best:.6}, is below the limit of {limit}"))
        });
        lost.chain(missed).collect()
    }

    fn print(&mut self, text: &str) -> Result<()> {
        self.out.write_all(text.as_bytes())?;
        Ok(self.out.flush()?)
    }

    /// Prints what `--output` leaves out.
    fn frame(&mut self, text: &str) -> Result<()> {
        if self.request.only.is_some() {
            Ok(())
        } else {
            self.print(text)
        }
    }

    fn open(&mut self, facts: &Fields) -> Result<()> {
        let options = &self.request.options;
        for key in ["dev", "mtu", "inline", "depth"] {
            self.test.set(key, facts.get(key).cloned());
        }
        let (setting, transport) = (&mut self.source.run.setting, text(facts, "transport"));
        setting.link_layer = Some(
            if transport == "InfiniBand" {
                &transport
            } else {
                "Ethernet"
            }
            .to_owned(),
        );
        setting.transport = Some(transport);

        let mut lines = String::from(if self.request.expects_peak {
            header::NO_PEAK
        } else {
            ""
        });
        lines += &header::settings(options, &self.test, facts);
        self.addresses.sort_by_key(|fields| text(fields, "end"));
        lines.extend(
            self.addresses
                .iter()
                .map(|fields| header::address(options.op, fields)),
        );
        lines += RULE;
        // The server of reads and atomics learns no latency.
        self.has_table = options.role == Some(Role::Client)
            || options.test == Test::Bw
            || options.op.is_echoed();
        if self.has_table {
            lines += &self.columns();
        }
        self.ticks = Ticks::now();
        self.frame(&lines)
    }

    fn columns(&self) -> String {
        let more = if self.request.shows_cpu_use {
            "    CPU_Util[%]"
        } else {
            ""
        };
        format!("{}{more}\n", self.layout.columns())
    }

    fn stream(&self, size: u64, iters: u64, rate: f64) -> Measurement {
        Measurement {
            size,
            iters,
            msg_s: Some(rate.round() as u64),
            gbit_s: Some(rate * size as f64 * 8e-9),
            ..self.test.clone()
        }
    }

    /// A server that saw nothing of the stream prints what its client has measured.
    fn clients_row(&mut self, served: &Fields) -> Result<()> {
        let whole = |key| served.get(key)?.as_u64();
        match (
            whole("size"),
            whole("iters"),
            served.get("peer_msg_s").and_then(|it| it.as_f64()),
        ) {
            (Some(size), Some(iters), Some(rate)) => self.row(self.stream(size, iters, rate)),
            _ => Ok(()),
        }
    }

    fn figure(&self, figure: Figure, row: &Measurement) -> f64 {
        match figure {
            Figure::Bandwidth => self.layout.bandwidth(row),
            Figure::MessageRate => row.messages_per_second().unwrap_or(0.0) / 1e6,
            Figure::Latency => row.mean_us.unwrap_or(0.0),
        }
    }

    fn row(&mut self, row: Measurement) -> Result<()> {
        if self.request.shows_samples {
            self.samples(&row)?;
        }
        let line = match self.request.only {
            Some(figure) => format!("{:.6}\n", self.figure(figure, &row)),
            None if self.request.shows_cpu_use => {
                let earlier = std::mem::replace(&mut self.ticks, Ticks::now());
                format!(
                    "{}\t    {:.2}\n",
                    self.layout.row(&row),
                    self.ticks.percent_since(earlier)
                )
            }
            None => self.layout.row(&row) + "\n",
        };
        self.print(&line)?;
        if self.request.shows_directions {
            self.directions(&row)?;
        }
        self.source.run.results.push(row);
        self.save()
    }

    fn samples(&mut self, row: &Measurement) -> Result<()> {
        let all = row
            .histogram_ns
            .iter()
            .flat_map(|(value, count)| (0..count).map(move |_| value));
        let mut out = std::io::BufWriter::new(&mut self.out);
        writeln!(out, "#, usec")?;
        for (number, nanoseconds) in (1u64..).zip(all) {
            writeln!(out, "{number}, {}", nanoseconds as f64 / 1e3)?;
        }
        out.flush()?;
        drop(out);
        self.frame(&(RULE.to_owned() + &self.columns()))
    }

    fn directions(&mut self, both: &Measurement) -> Result<()> {
        let Some(nanoseconds) = both.amount("sending_ns") else {
            return Ok(());
        };
        let local = both.iters as f64 * 1e9 / nanoseconds.max(1.0);
        let remote = (both.messages_per_second().unwrap_or(0.0) - local).max(0.0);
        for (end, rate) in [("Local", local), ("Remote", remote)] {
            let (columns, row) = (
                self.layout.columns(),
                self.layout.row(&self.stream(both.size, both.iters, rate)),
            );
            self.frame(&format!(
                "{RULE}\n {end} results: \n{RULE}{columns}\n{row}\n"
            ))?;
        }
        Ok(())
    }

    /// After each row, as perftest does: a signal may end the program at any time.
    fn save(&self) -> Result<()> {
        let Some(path) = &self.request.json else {
            return Ok(());
        };
        let all = series::group(std::slice::from_ref(&self.source));
        let series = all.last().context("there is no row to save")?;
        let content = format!("{:#}\n", perftest::json(series, self.layout.unit));
        OutputFile {
            path,
            kind: perftest::JSON,
        }
        .write(content.as_bytes(), Work::complete_if(true))
    }
}
