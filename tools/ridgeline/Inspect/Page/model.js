// The variant on show with its selected launch, and sums over launches.

const colouredRoots = ["matmul", "convolution", "attention", "row", "loop"];

/** @param {string} root */
function colourClass(root) {
  const kind = root === "paged_attention" ? "attention" : root;
  return `root-${colouredRoots.includes(kind) ? kind : "other"}`;
}

/** @param {string} root */
function rootLabel(root) {
  return [html("span", { class: `swatch ${colourClass(root)}` }), legible(root)];
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number[]} values */
function greatest(values) {
  return values.reduce((most, value) => Math.max(most, value), -Infinity);
}

/** @param {number[]} values */
function least(values) {
  return -greatest(values.map((value) => -value));
}

/**
 * The sum of the launches' measured times, if they all have one.
 * @param {Launch[]} launches
 */
function sumMeasured(launches) {
  const total = sum(launches.map((launch) => launch.measured_us ?? Number.NaN));
  return Number.isNaN(total) ? undefined : total;
}

/**
 * Launches that have something in common. Its times are their sums.
 * @typedef {{indices: number[], first: Launch, predicted_us: number, measured_us?: number}} Group
 */

/**
 * @param {Launch[]} launches
 * @param {(launch: Launch) => string} keyOf
 * @returns {Group[]}
 */
function groupLaunches(launches, keyOf) {
  /** @type {Map<string, number[]>} */
  const groups = new Map();
  launches.forEach((launch, index) => {
    const indices = groups.get(keyOf(launch)) ?? [];
    indices.push(index);
    groups.set(keyOf(launch), indices);
  });
  return [...groups.values()].map((indices) => {
    const members = indices.map((index) => launches[index]);
    const predicted_us = sum(members.map((launch) => launch.predicted_us));
    return { indices, first: members[0], predicted_us, measured_us: sumMeasured(members) };
  });
}

/**
 * Prints "int8, fp16 → int8", with the narrowest type first.
 * @param {Launch} launch
 */
function describeTypes(launch) {
  /** @param {string} type */
  const bits = (type) => Number(/\d+/.exec(type)?.[0] ?? 8);
  /** @param {Operand[]} operands */
  const list = (operands) =>
    [...new Set(operands.map((operand) => shortType(operand.type)))]
      .sort((left, right) => bits(left) - bits(right))
      .join(", ");
  const [reads, writes] = [list(launch.reads), list(launch.writes)];
  return reads === writes ? reads : `${reads} → ${writes}`;
}

/** One variant of one target. Every part of the page follows its selected launch. */
class Scene {
  /**
   * @param {EngineReport} report
   * @param {Target} target
   * @param {number} variant
   */
  constructor(report, target, variant) {
    this.report = report;
    this.target = target;
    this.view = target.views[variant];
    this.launches = this.view.launches;
    this.kernels = groupLaunches(this.launches, (launch) => launch.kernel);
    this.predictedSum = sum(this.launches.map((launch) => launch.predicted_us));
    /** @param {{predicted_us: number, measured_us?: number}[]} items */
    const slowest = (items) => {
      const times = items.map((item) => item.measured_us ?? item.predicted_us);
      return times.indexOf(greatest(times));
    };
    const { indices } = this.kernels[slowest(this.kernels)] ?? { indices: [] };
    this.selected = indices[slowest(indices.map((index) => this.launches[index]))] ?? -1;
    /** @type {((index: number) => void)[]} */
    this.followers = [];
  }

  /** @param {number} index */
  select(index) {
    this.selected = index;
    for (const follower of this.followers) follower(index);
  }

  /** @param {(index: number) => void} follower */
  follow(follower) {
    this.followers.push(follower);
  }

  /**
   * @param {number} index
   * @returns {Child}
   */
  describeLaunch(index) {
    const launch = this.launches[index];
    const node = launch.nodes.length > 0 && [" · ", modelName(launch.nodes[0], 60)];
    return [`Launch ${index} · `, rootLabel(launch.root), " · ", bothTimes(launch), node];
  }

  /** @param {number} index */
  link(index) {
    const attributes = { class: "link", "aria-label": `Launch ${index}` };
    return button(String(index), () => this.select(index), attributes);
  }
}
