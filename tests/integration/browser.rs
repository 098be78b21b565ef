//! The HTML report in headless Chromium, wide and narrow. Run with `cargo test browser -- --ignored`.

use std::process::Command;

use crate::common::{Desk, SMALL};

/// Loads the report in frames of two widths, and lists what overflows, overlaps, is clipped or is fetched.
const PROBE: &str = r#"<!doctype html><body><iframe src="out/report.html" width="1280" height="900"></iframe>
<iframe src="out/report.html" width="375" height="900"></iframe><script>
onload = () => {
  const faults = [];
  let charts = 0;
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, root = page.documentElement;
    if (root.scrollWidth > root.clientWidth) faults.push("the page overflows at " + frame.width);
    if (page.querySelector("[src], [href], script")) faults.push("it is not self-contained");
    const top = selector => page.querySelector(selector).getBoundingClientRect().top;
    if (!(top('#answer') < top("svg") && top("svg") < top("table") && top("table") < top('#command'))) faults.push("the order is wrong");
    for (const svg of page.querySelectorAll("svg")) {
      charts++;
      const edge = svg.getBoundingClientRect();
      const texts = [...svg.querySelectorAll("text")].map(text => [text.textContent.trim(), text.getBoundingClientRect()]).filter(([text]) => text);
      texts.forEach(([text, a], index) => {
        if (a.left < edge.left || a.right > edge.right || a.top < edge.top || a.bottom > edge.bottom) faults.push("clipped: " + text);
        for (const [other, b] of texts.slice(0, index))
          if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1) faults.push(text + " overlaps " + other);
      });
    }
  }
  document.body.textContent = charts > 0 && faults.length == 0 ? "all is well" : "faults: " + faults.join("; ");
};
</script>"#;

#[test]
#[ignore = "needs Chromium"]
fn reports_have_no_overflow_overlap_or_clipping() {
    let desk = Desk::new();
    let long = "A Very Long Name Of A Design That Goes On WWWW MMMM and on, past any sensible width for a legend entry";
    let variants: String =
        (1..=12).map(|index| format!("\n  {index} {long} {long} {index}: {{pools.main.replicas: {index}}}")).collect();
    desk.write("many.yaml", format!("{SMALL}name: {long} {long} {long}\nslo: chat\nvariants:{variants}"));
    desk.write("table.csv", "hardware,model,input_tokens,output_tokens,concurrency,ttft_mean_ms,tpot_mean_ms,e2e_mean_ms\nl4,llama-3.2-1b,99,99,2,30,9,900\n");
    desk.write("probe.html", PROBE);
    let root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    for command in [
        "run retry-storm",
        "compare many.yaml",
        "capacity chat",
        "plan chat --set plan.max_devices=16",
        "sweep chat --vary pools.main.hardware=h100-sxm,h200-sxm,mi300x,a100-sxm-80gb",
        "validate table.csv",
    ] {
        desk.output(&format!("{command} --out out"));
        let mut chromium = Command::new(std::env::var("CHROMIUM").unwrap_or_else(|_| "chromium".to_owned()));
        chromium.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
        ]);
        chromium
            .args(["--disable-sync", "--allow-file-access-from-files", "--dump-dom"])
            .args(root.then_some("--no-sandbox"));
        let page = chromium
            .arg(format!("--user-data-dir={}", desk.path("profile").display()))
            .arg(desk.path("probe.html"))
            .output()
            .unwrap()
            .stdout;
        let page = String::from_utf8_lossy(&page);
        assert!(page.contains("<body>all is well"), "{command}: {page}");
    }
}
