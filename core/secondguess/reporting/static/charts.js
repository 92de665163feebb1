const axis = { gridcolor: "#E6EAF0", zerolinecolor: "#C4C9D1", linecolor: "#C4C9D1", ticklabelstandoff: 3, title: { font: { size: 13 } } };
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: "#1F2430" },
    paper_bgcolor: "white",
    plot_bgcolor: "white",
    xaxis: { ...axis, showgrid: false },
    yaxis: axis,
  },
};
const staticPlot = document.body.classList.contains("paper");
const options = { staticPlot, responsive: true, displaylogo: false, modeBarButtons: [["toImage"]] };

async function unpack() {
  const bytes = Uint8Array.from(atob(packedPlotly), (letter) => letter.charCodeAt(0));
  const library = document.createElement("script");
  library.text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(library);
}

const draw = () =>
  [...document.querySelectorAll(".chart")].map((chart) => {
    const { data, layout } = JSON.parse(chart.firstElementChild.textContent);
    // WebGL prints as a blur, and a page may have only a few such charts.
    for (const trace of data) if (trace.type === "scattergl") trace.type = "scatter";
    const title = layout.xaxis?.title;
    if (chart.clientWidth < 520 && title?.text?.length > 40) title.text = title.text.replace(/^(.{20,36}) /, "$1<br>");
    chart.style.height = `${layout.height}px`;
    return Plotly.newPlot(chart, data, { ...layout, template, dragmode: false }, options);
  });

window.drawn = unpack().then(() => Promise.all(draw()));
