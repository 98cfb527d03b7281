//! One self-contained page: no script, and nothing fetched.

use rdmalat_term::printable;
use rdmalat_term::table::{Cell, Column, Table, Tone};

/// Makes `text` safe between tags and in a quoted attribute, in HTML and in SVG.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            '\'' => safe.push_str("&#39;"),
            // XML has no way to write these two.
            '\u{fffe}' | '\u{ffff}' => safe.push(char::REPLACEMENT_CHARACTER),
            other => safe.push(other),
        }
    }
    safe
}

/// The colours of pages and plots, as CSS variables, light and dark.
pub(crate) const THEME: &str = include_str!("style/theme.css");

/// A page under construction. Titles and headings are text; all else must be escaped HTML.
pub struct Page {
    title: String,
    style: String,
    body: String,
}

impl Page {
    /// A page with only its title.
    pub fn new(title: &str) -> Self {
        Self {
            title: escape(title),
            style: [THEME, include_str!("style/page.css")].concat(),
            body: String::new(),
        }
    }

    /// Adds CSS rules.
    pub fn style(mut self, css: &str) -> Self {
        self.style += css;
        self
    }

    /// Adds HTML outside any section.
    pub fn html(mut self, html: &str) -> Self {
        self.body += html;
        self
    }

    /// Adds a card with a heading, unless there is nothing to put on it.
    pub fn section(self, heading: &str, html: &str) -> Self {
        if html.is_empty() {
            return self;
        }
        let heading = escape(heading);
        self.html(&format!(
            "<section>\n<h2>{heading}</h2>\n{html}</section>\n"
        ))
    }

    /// The whole document.
    pub fn finish(self) -> String {
        let Self { title, style, body } = self;
        let version = env!("CARGO_PKG_VERSION");
        format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
<h1>{title}</h1>
{body}<footer>Written by rdmalat {version}</footer>
</main>
</body>
</html>
"#
        )
    }
}

/// A `<table>`.
pub fn table(table: &Table) -> String {
    let columns: Vec<_> = table.shown_columns().collect();
    let alignment = |column: &Column| if column.is_number { "number" } else { "text" };
    let mut html = String::from("<div class=\"scroll\" tabindex=\"0\"><table>\n<thead><tr>");
    for (_, column) in &columns {
        let (class, heading) = (alignment(column), escape(&column.heading));
        html += &format!("<th scope=\"col\" class=\"{class}\">{heading}</th>");
    }
    html += "</tr></thead>\n<tbody>\n";
    for row in table.rows() {
        html += "<tr>";
        for &(index, column) in &columns {
            let Cell(text, tone) = &row[index];
            let (side, tone, text) = (alignment(column), class(*tone), escape(text));
            html += &format!("<td class=\"{side}{tone}\">{text}</td>");
        }
        html += "</tr>\n";
    }
    html + "</tbody></table></div>\n"
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain | Tone::Accent => "",
        Tone::Strong => " strong",
        Tone::Faint => " faint",
        Tone::Good => " good",
        Tone::Bad => " bad",
    }
}
