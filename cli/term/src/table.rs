//! A table that is built once, for aligned text and for a page.

use crate::{Terminal, Tone};

/// A cell's text and tone. Text from anywhere is safe in it.
#[derive(Clone, Debug, Default)]
pub struct Cell(pub String, pub Tone);

impl<Text: Into<String>> From<Text> for Cell {
    fn from(text: Text) -> Self {
        Self(text.into(), Tone::Plain)
    }
}

/// What stands above some cells.
pub struct Column {
    /// It may be empty.
    pub heading: String,
    /// Whether the cells are aligned to the right.
    pub is_number: bool,
}

/// Columns, then rows. A column whose cells are all empty is left out.
#[derive(Default)]
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column aligned to the left.
    pub fn text_column(self, heading: impl Into<String>) -> Self {
        self.column(heading.into(), false)
    }

    /// Adds a column aligned to the right.
    pub fn number_column(self, heading: impl Into<String>) -> Self {
        self.column(heading.into(), true)
    }

    fn column(mut self, heading: String, is_number: bool) -> Self {
        self.columns.push(Column { heading, is_number });
        self
    }

    /// Adds a row. Missing cells are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let mut row: Vec<Cell> = cells.into_iter().map(Into::into).collect();
        row.resize(self.columns.len(), Cell::default());
        self.rows.push(row);
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each row, with a cell for every column.
    pub fn rows(&self) -> &[Vec<Cell>] {
        &self.rows
    }

    /// The columns that are not left out, each with its place in a row.
    pub fn shown_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        let is_used = |index: usize| self.rows.iter().any(|row| !row[index].0.is_empty());
        let columns = self.columns.iter().enumerate();
        columns.filter(move |&(index, _)| is_used(index))
    }

    /// Aligned lines, each ending in a newline.
    pub fn text(&self, terminal: &Terminal) -> String {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (place, (index, column)) in self.shown_columns().enumerate() {
            let heading = Cell(column.heading.clone(), Tone::Faint);
            let cells: Vec<(String, Tone)> = std::iter::once(&heading)
                .chain(self.rows.iter().map(|row| &row[index]))
                .map(|Cell(text, tone)| (terminal.safe(text), *tone))
                .collect();
            let widths = cells.iter().map(|(text, _)| text.chars().count());
            let width = widths.max().unwrap_or(0);
            for (line, (text, tone)) in lines.iter_mut().zip(&cells) {
                let gap = if place == 0 { "" } else { "  " };
                let padding = " ".repeat(width - text.chars().count());
                let text = terminal.paint(*tone, text);
                let (left, right) = if column.is_number {
                    (&padding, &text)
                } else {
                    (&text, &padding)
                };
                line.extend([gap, left, right]);
            }
        }
        lines
            .iter()
            .flat_map(|line| [line.trim_end(), "\n"])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_and_empty_ones_vanish() {
        let mut table = Table::new()
            .text_column("name")
            .text_column("unused")
            .number_column("µs");
        table.row(["a\x1b", "", "1.5"]);
        table.row(["b", "", "100.0"]);
        assert_eq!(
            table.text(&Terminal::default()),
            "name        us\na\\u{1b}    1.5\nb        100.0\n"
        );
    }
}
