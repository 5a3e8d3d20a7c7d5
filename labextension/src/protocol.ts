/** What passes between this extension and goalplan_magics/views/labextension_link.py. */

export const TARGET = 'goalplan-magics';

/** The kernel may run another release than the server, so every message names its version. */
export const PROTOCOL = 1;

export interface GoalStatus {
  intent: string;
  status: string;
  turn: number;
  turns: number;
  /** Of the last continuation. */
  bytes: number | null;
  maxBytes: number;
}

export interface Status {
  /** Stands for the pending plan as it now reads, and is good for one run. */
  ticket: string;
  /** The kind of run at work, or empty. */
  running: string;
  /** The pending plan's task. */
  plan: string | null;
  /** What a kept part calls that plan. */
  planId: string;
  /** If it stopped part-way: the cell that it ran in, then those that have run since. */
  planCells: string[];
  goal: GoalStatus | null;
  cacheShare: number | null;
}

export interface Write {
  cell: string;
  text: string;
  /** The texts that may be replaced. Any other is an edit of the user's. */
  was: string[];
}

export type Request =
  { kind: 'status' } | { kind: 'written'; cell: string; text: string; ok: boolean };

export type Message = { goalplan: typeof PROTOCOL } & (
  | { kind: 'status'; status: Status }
  | ({ kind: 'write' } & Write)
  | { kind: 'run'; below: string[]; source: string }
);
