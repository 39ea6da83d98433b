// The figures at the top of the page, and the tables of the engine's interface at its end.

/**
 * @param {string} title
 * @param {Child} value
 * @param {Child} remark
 */
function tile(title, value, remark) {
  return html(
    "div",
    {},
    html("dt", {}, title),
    html("dd", { class: "figure" }, value),
    html("dd", { class: "muted" }, remark),
  );
}

/** @param {Scene} scene */
function measuredTile({ view, launches }) {
  if (view.measured?.source === "profile")
    return tile("Measured run", measured(view.measured.median_us), "the median, without copies");
  if (!view.measured) return tile("Measured run", measured(null), "not measured");
  const count = launches.filter((launch) => launch.measured_us !== undefined).length;
  const remark = `the sum; ${count} of ${launches.length} were timed`;
  return tile("Measured launches", measured(sumMeasured(launches)), remark);
}

/** @param {GenerationLimits} limits */
function generationTiles(limits) {
  const reach = `of ${limits.max_context} tokens; ${limits.max_step_tokens} tokens a step`;
  const bytes = formatBytes(limits.cache_bytes_per_token);
  return [
    tile("Sequences", String(limits.max_sequences), reach),
    tile("Cache", bytes, `for each token, in ${shortType(limits.cache_type)}`),
  ];
}

/**
 * @param {Scene} scene
 * @returns {Child}
 */
function describeProvenance({ target, view }) {
  const model = [html("span", { class: "predicted" }, "≈Times like this"), " and hollow marks"];
  if (!view.measured)
    return [
      html("strong", {}, "Nothing here was measured. "),
      [model, " are the cost model's predictions."],
      // The launches of a program cannot be timed one by one.
      target.program.length === 0 && [
        [" To add a GPU's times, give the output of ", html("code", {}, "bench --profile --json")],
        [" to ", html("code", {}, "inspect --profile"), "."],
      ],
    ];
  const command = view.measured.source === "profile" ? "bench --profile" : "tune";
  return [
    [model, " are predicted. ", html("span", { class: "measured" }, "Times like this")],
    [" and solid marks were measured on ", modelName(view.measured.device), " by "],
    [html("code", {}, command), ", which times each launch alone with its data warm in the cache."],
  ];
}

/** @param {Scene} scene */
function summarySection(scene) {
  const { report, target, view, launches } = scene;
  const point = formatDimensions(target.variants[view.variant].dimensions);
  const kernels = formatCount(scene.kernels.length, "kernel");
  const nodes = formatCount(report.model_nodes, "ONNX node");
  const isShared = report.targets.length > 1;
  const tiles = html(
    "dl",
    { class: "tiles" },
    tile("Predicted run", predicted(view.predicted_us), point ? `at ${point}` : "fixed shapes"),
    measuredTile(scene),
    tile("Launches", String(launches.length), `of ${kernels}, from ${nodes}`),
    tile("Weights", formatBytes(report.weight_bytes), isShared ? "for all targets" : "in the file"),
    tile("Arena", formatBytes(target.arena_bytes), "for each context"),
    report.generation && generationTiles(report.generation),
  );
  const provenance = html("p", { class: "callout" }, describeProvenance(scene));
  return html("section", { id: "summary", "aria-label": "Summary" }, tiles, provenance);
}

/** @param {Scene} scene */
function programSection(scene) {
  if (scene.target.program.length === 0) return null;
  const lines = scene.target.program.map(({ text, depth, first_launch, launch_count }) => {
    const label = legible(text, 300);
    const choose = () => scene.select(first_launch);
    const line = html("li", {}, launch_count ? button(label, choose, { class: "link" }) : label);
    line.style.marginLeft = `${1.5 * depth}em`;
    scene.follow((index) =>
      line.classList.toggle(
        "current",
        index >= first_launch && index < first_launch + launch_count,
      ),
    );
    return line;
  });
  return section(
    "program",
    "Control flow",
    note(
      "The host takes these steps. The predicted run counts the slower arm of a branch, the ",
      "typical trips of a counted loop, and one trip of a loop that data may end. Everywhere else ",
      "on this page each launch counts once.",
    ),
    html("div", { class: "scroller" }, html("ol", { class: "program" }, lines)),
  );
}

/**
 * Prints "up to 8".
 * @param {Variant} variant
 */
function describeRange(variant) {
  return variant.max_size === undefined ? "any other" : `up to ${variant.max_size}`;
}

/** @param {Target} target */
function variantsTable(target) {
  return plainTable(
    [
      "Variant",
      modelName(target.variant_size ?? ""),
      "Tuned for",
      "Launches",
      "Predicted",
      "Measured",
    ],
    target.variants.map((variant, index) => [
      String(index),
      describeRange(variant),
      formatDimensions(variant.dimensions),
      String(variant.launch_count),
      predicted(variant.predicted_us),
      measured(target.views[index].measured?.median_us),
    ]),
  );
}

/** @param {Scene} scene */
function engineSection({ report, target, view }) {
  /** @type {(role: string, ports: Port[]) => Child[][]} */
  const describePorts = (role, ports) =>
    ports.map(({ name, type, symbolic_shape }) => {
      const shape = formatShape(symbolic_shape.map((extent) => legible(extent, 60)));
      return [role, modelName(name), `${shortType(type)} ${shape}`];
    });
  const dimensions = target.dimensions.map(({ name, min, typical, max, divisor, set_by_run }) => [
    "dimension",
    modelName(name),
    [
      `${min} to ${max}, typically ${typical}`,
      divisor > 1 && `, a multiple of ${divisor}`,
      set_by_run && ", set by the run",
    ],
  ]);
  const metadata = Object.entries(report.metadata).map(([key, value]) => [
    "metadata",
    modelName(key),
    modelName(value, 300),
  ]);
  const ports = [...describePorts("input", view.inputs), ...describePorts("output", view.outputs)];
  const tables = [
    target.variants.length > 1 && variantsTable(target),
    plainTable(["Interface", "Name", "Value"], [...ports, ...dimensions, ...metadata]),
  ];
  return section(
    "engine",
    "Engine",
    tables.map((table) => table && html("div", { class: "scroller" }, table)),
    note(
      `Written by ${legible(report.producer)} in format version ${report.format_version}, with hash `,
      [html("code", {}, report.engine_hash), "."],
    ),
  );
}
