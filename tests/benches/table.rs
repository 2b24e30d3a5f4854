//! Samples, the table of results, and its plot.

use std::fmt::Write;

/// What each round measured.
#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() * percent / 100]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    /// The median, and the least and the most if there are several.
    pub fn show(&self, unit: &str) -> String {
        let most = self.0.iter().copied().fold(f64::MIN, f64::max);
        let spread = format!(" ({}–{})", figure(self.percentile(0)), figure(most));
        format!(
            "{} {unit}{}",
            figure(self.median()),
            if self.0.len() > 1 { &spread } else { "" }
        )
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
    format!("{value:.0$}", if value == 0.0 { 0 } else { decimals })
}

/// Prints each row as it comes, and keeps the ratios to the native peer for the plot.
pub struct Table(Vec<(String, f64)>);

impl Table {
    pub fn new() -> Self {
        println!("| Measure | Trimtab | Beside | Ratio |\n|---|---|---|---|");
        Self(Vec::new())
    }

    /// A figure beside that of `other`.
    pub fn ratio(
        &mut self,
        name: &str,
        unit: &str,
        ours: &Samples,
        (other, theirs): (&str, &Samples),
    ) {
        let ratio = ours.median() / theirs.median();
        let (ours, theirs) = (ours.show(unit), theirs.show(unit));
        println!("| {name} | {ours} | {other}: {theirs} | {ratio:.2}× |");
        // A count has no unit, and is no cost.
        if other == "native" && !unit.is_empty() {
            self.0.push((name.into(), ratio));
        }
    }

    pub fn alone(&mut self, name: &str, unit: &str, ours: &Samples) {
        println!("| {name} | {} | | |", ours.show(unit));
    }

    pub fn share(&mut self, name: &str, part: usize, whole: usize) {
        println!("| {name} | {part} of {whole} | | |");
    }

    pub fn plot(&self) -> String {
        let longest = self.0.iter().map(|(_, ratio)| *ratio).fold(1.0, f64::max);
        let length = |ratio: f64| ratio / longest * 340.0;
        let height = 70 + 28 * self.0.len();
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-weight="bold">Trimtab as a multiple of native code. Shorter is better.</text>
<path d="M{0:.0} 34V{1}" stroke="gray" stroke-dasharray="3"/><text x="{0:.0}" y="{2}" text-anchor="middle">native</text>
"#,
            380.0 + length(1.0),
            height - 24,
            height - 8
        );
        for (row, (name, ratio)) in self.0.iter().enumerate() {
            let y = 40 + 28 * row;
            let _ = writeln!(
                svg,
                r#"<text x="370" y="{0}" text-anchor="end">{name}</text><rect x="380" y="{y}" width="{1:.0}" height="18" fill="royalblue"/><text x="730" y="{0}">{ratio:.2}×</text>"#,
                y + 14,
                length(*ratio),
            );
        }
        svg + "</svg>\n"
    }
}
