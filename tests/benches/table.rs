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
pub struct Table(Vec<(String, f64, f64)>);

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

impl Table {
    pub fn new() -> Self {
        println!("| Measure | Trimtab | Beside | Ratio | Target |\n|---|---|---|---|---|");
        Self(Vec::new())
    }

    /// A figure beside another, and perhaps the most that their ratio should be.
    pub fn ratio(
        &mut self,
        name: &str,
        unit: &str,
        ours: &Samples,
        (other, theirs): (&str, &Samples),
        most: Option<f64>,
    ) {
        let ratio = ours.median() / theirs.median();
        let target = most
            .map(|most| format!("≤ {most:.2}×: {}", verdict(ratio <= most)))
            .unwrap_or_default();
        println!(
            "| {name} | {} | {other}: {} | {ratio:.2}× | {target} |",
            ours.show(unit),
            theirs.show(unit)
        );
        self.0.extend(
            most.filter(|_| other == "native")
                .map(|most| (name.into(), ratio, most)),
        );
    }

    /// A figure alone, and perhaps the most that it should be.
    pub fn alone(&mut self, name: &str, unit: &str, ours: &Samples, most: Option<f64>) {
        let target =
            most.map(|most| format!("≤ {most} {unit}: {}", verdict(ours.median() <= most)));
        println!(
            "| {name} | {} | | | {} |",
            ours.show(unit),
            target.unwrap_or_default()
        );
    }

    /// So many of so many, and the least share of them that it should be.
    pub fn share(&mut self, name: &str, part: usize, whole: usize, least: f64) {
        let is_met = part as f64 >= least * whole as f64;
        let percent = least * 100.0;
        println!(
            "| {name} | {part} of {whole} | | | ≥ {percent}%: {} |",
            verdict(is_met)
        );
    }

    pub fn plot(&self) -> String {
        let longest = self
            .0
            .iter()
            .map(|(_, ratio, most)| ratio.max(*most))
            .fold(1.0, f64::max);
        let (x, height) = (
            |ratio: f64| 380.0 + ratio / longest * 340.0,
            70 + 28 * self.0.len(),
        );
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-weight="bold">Trimtab as a multiple of native code. Shorter is better; a tick marks the target.</text>
<path d="M{0:.0} 34V{1}" stroke="gray" stroke-dasharray="3"/><text x="{0:.0}" y="{2}" text-anchor="middle">native</text>
"#,
            x(1.0),
            height - 24,
            height - 8
        );
        for (row, (name, ratio, most)) in self.0.iter().enumerate() {
            let (y, colour) = (
                40 + 28 * row,
                if ratio <= most { "#1d63d8" } else { "#cf222e" },
            );
            let _ = writeln!(
                svg,
                r#"<text x="370" y="{0}" text-anchor="end">{name}</text><rect x="380" y="{y}" width="{1:.0}" height="18" fill="{colour}"/><path d="M{2:.0} {3}v24" stroke="black" stroke-width="2"/><text x="730" y="{0}">{ratio:.2}×</text>"#,
                y + 14,
                x(*ratio) - x(0.0),
                x(*most),
                y - 3
            );
        }
        svg + "</svg>\n"
    }
}
