// The data that Html.cpp puts in the page, as far as the scripts use it.

interface EngineReport {
  format_version: number;
  producer: string;
  engine_hash: string;
  model: string;
  model_nodes: number;
  metadata: Record<string, string>;
  precision: string;
  weight_bytes: number;
  file: string;
  shown_gpu: string;
  targets: Target[];
  generation?: GenerationLimits;
}

interface GenerationLimits {
  max_sequences: number;
  max_context: number;
  max_step_tokens: number;
  cache_type: string;
  cache_bytes_per_token: number;
}

interface Target {
  gpu: string;
  architecture: string;
  driver: string;
  arena_bytes: number;
  product?: Product;
  dimensions: Dimension[];
  variant_size?: string;
  variants: Variant[];
  program: Step[];
  kernels: { name: string; source: string }[];
  shown_variant: number;
  views: View[];
}

interface Product {
  title: string;
  sm_count: number;
  dram_gb_per_s: number;
  teraflops: Record<string, number>;
}

interface Dimension {
  name: string;
  min: number;
  typical: number;
  max: number;
  divisor: number;
  set_by_run: boolean;
}

interface Variant {
  max_size?: number;
  dimensions: Record<string, number>;
  launch_count: number;
  predicted_us: number;
}

interface Step {
  text: string;
  depth: number;
  first_launch: number;
  launch_count: number;
}

interface View {
  variant: number;
  predicted_us: number;
  measured?: { source: "profile" | "tuning"; device: string; median_us: number | null };
  inputs: Port[];
  outputs: Port[];
  launches: Launch[];
  moments: number[];
  slots: Slot[];
}

interface Port {
  name: string;
  type: string;
  shape: number[];
  symbolic_shape: string[];
}

type Schedule = Record<string, unknown>;

interface Launch {
  kernel: string;
  root: string;
  nodes: string[];
  schedule: Schedule;
  flops: number;
  bytes: number;
  bound: string;
  predicted_us: number;
  measured_us?: number;
  runner_up?: { schedule: Schedule; predicted_us: number };
  tuned: boolean;
  reason?: string;
  after: number[];
  edges: "full" | "programmatic";
  grid?: number[];
  block: number[];
  registers: number;
  spill_bytes: number;
  dynamic_shared_bytes: number;
  reads: Operand[];
  writes: Operand[];
}

interface Operand {
  name: string;
  kind: string;
  type: string;
  shape?: number[];
}

interface Slot {
  name: string;
  offset: number;
  bytes: number;
  first: number;
  last: number;
  launches: number[];
}

/** What an element can hold. A string becomes a text node, and the empty values nothing. */
type Child = Node | string | null | undefined | false | Child[];

type Attributes = Record<string, string | number | undefined>;
