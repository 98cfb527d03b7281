//! The colour scale of heat maps, for a page and for a terminal.

/// A colour in sRGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rgb(pub u8, pub u8, pub u8);

/// Pale for 0 to dark red for 1. Lightness falls all the way, so it reads without colour vision.
pub fn heat(level: f64) -> Rgb {
    const STOPS: [Rgb; 5] = [
        Rgb(0xf3, 0xf6, 0xe4),
        Rgb(0xf9, 0xdc, 0x8a),
        Rgb(0xf2, 0x9e, 0x4c),
        Rgb(0xd3, 0x4e, 0x36),
        Rgb(0x7d, 0x12, 0x32),
    ];
    let place = level.clamp(0.0, 1.0) * (STOPS.len() - 1) as f64;
    let index = (place as usize).min(STOPS.len() - 2);
    let (from, to, share) = (STOPS[index], STOPS[index + 1], place - index as f64);
    let mix = |a: u8, b: u8| (f64::from(a) + (f64::from(b) - f64::from(a)) * share).round() as u8;
    Rgb(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

impl Rgb {
    /// As CSS writes it: `#rrggbb`.
    pub fn hex(self) -> String {
        format!("#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }

    /// Black or white, whichever reads better on this colour.
    pub fn ink(self) -> Self {
        let luma = 299 * u32::from(self.0) + 587 * u32::from(self.1) + 114 * u32::from(self.2);
        if luma > 128_000 {
            Self(0, 0, 0)
        } else {
            Self(255, 255, 255)
        }
    }

    /// `text` on this colour, for a terminal with 256 colours.
    pub fn behind(self, text: &str) -> String {
        let (paper, ink) = (self.ansi(), self.ink().ansi());
        format!("\x1b[48;5;{paper};38;5;{ink}m{text}\x1b[0m")
    }

    /// The nearest colour of the terminal's 6x6x6 cube, whose levels are 0, 95, 135 ... 255.
    fn ansi(self) -> u8 {
        let level = |part: u8| match part {
            0..48 => 0,
            48..115 => 1,
            _ => (part - 35) / 40,
        };
        16 + 36 * level(self.0) + 6 * level(self.1) + level(self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heat_darkens_all_the_way() {
        let lightness = |Rgb(r, g, b)| u32::from(r) + 2 * u32::from(g) + u32::from(b);
        let steps: Vec<_> = (0..=20)
            .map(|n| lightness(heat(f64::from(n) / 20.0)))
            .collect();
        assert!(steps.windows(2).all(|pair| pair[0] > pair[1]), "{steps:?}");
        assert_eq!(heat(7.0), heat(1.0));
        assert_eq!(heat(0.0).ink().hex(), "#000000");
        assert_eq!(heat(1.0).behind("x"), "\x1b[48;5;89;38;5;231mx\x1b[0m");
    }
}
