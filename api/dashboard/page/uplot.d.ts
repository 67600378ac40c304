/** The build adds uplot.js to the page's files, and keeps its types beside it. */
import uPlot from "uplot-types";

export default uPlot;
