/** What passes between this extension and goalplan_magics/ui/labextension_link.py. */

import type { ICell, IOutput } from '@jupyterlab/nbformat';
import type { Kernel } from '@jupyterlab/services';
import type { JSONObject } from '@lumino/coreutils';

export const TARGET = 'goalplan-magics';

/** The kernel may run another release than the server, so every message names its version. */
export const PROTOCOL = 1;

/** Takes a kept cell's text, and gives `PlainCells`. */
export const PLAIN_CELLS_MODULE = 'goalplan_magics.keep.plain_cells';

/** Takes the code cells, the edited ones with their old text, and gives those to run, with effects. */
export const CELLS_TO_RUN_MODULE = 'goalplan_magics.kernel.frontend.cells_to_run';

export interface CellEdit {
  cell: string;
  /** The position of that cell from 1, or of the old cell that a new one follows. */
  number: number;
  was: string;
  text: string;
  kind: 'code' | 'markdown';
  /** For a new cell, the id of the cell above it, or empty at the top. */
  after: string | null;
  /** Why it cannot be accepted. */
  problem: string;
}

export interface Proposal {
  id: string;
  /** The id of the cell that the edits are to mend. */
  failed: string;
  edits: CellEdit[];
}

/** The first `pieces` code cells are the agent's code, and the rest are checks. */
export type PlainCells = { cells: ICell[]; pieces: number } | { error: string };

export interface GoalStatus {
  intent: string;
  status: string;
  turn: number;
  turns: number;
  /** The size of the last continuation. */
  bytes: number | null;
  maxBytes: number;
}

export interface Status {
  /** Identifies the pending plan's current text. It is valid for one run. */
  ticket: string;
  /** The kind of run in progress, or empty. */
  running: string;
  /** A question is open, and the run waits for the user. */
  waiting: boolean;
  /** The id of the cell that holds that question. */
  runningCell: string;
  /** The id of the cell that failed last. */
  failedCell: string;
  /** The pending plan's task. */
  plan: string | null;
  /** That plan's id in a kept part. */
  planId: string;
  /** If it stopped part-way: the cell that it ran in, then those that have run since. */
  planCells: string[];
  goal: GoalStatus | null;
  cacheShare: number | null;
  /** Missing in a kernel that would take an outline for a handshake. */
  takesOutlines?: boolean;
}

export interface Write {
  cell: string;
  text: string;
  /** The texts that may be replaced. Any other is an edit of the user's. */
  was: string[];
}

/** A cell as its file has it. */
export type SavedCell = {
  id: string;
  hash: number;
};

/** One cell of an outline. */
export type Place = {
  id: string;
  saved: SavedCell | null;
  /** The text of a cell of ours, if the file lacks it. */
  text: string | null;
};

/** What a magic has shown in its cell so far. */
export interface Outputs {
  page: string;
  cell: string;
  source: string;
  /** What we have written to the cell since it ran, oldest first. */
  texts: string[];
  count: number;
  /** The notebook whose outline has it, if one has. */
  path?: string;
  /** The cells above it in that outline, or else the others that ran. */
  below: string[];
  /** The id of its execute request. */
  request: string;
  running: boolean;
  hasButtons: boolean;
  outputs: IOutput[];
}

export type Request =
  | { kind: 'status' }
  | { kind: 'notes'; notes: string[] }
  | { kind: 'outline'; path: string; places: Place[] }
  | { kind: 'cells'; request: string; cells: JSONObject[] }
  | { kind: 'outputs'; cell: string }
  | { kind: 'decided'; cell: string; accepted: boolean }
  | { kind: 'written'; cell: string; text: string; ok: boolean };

/**
 * A page is known by its kernel connection's id. `page` is the one that ran the cell.
 * With `to`, a message is for that page alone.
 */
export type Message = { goalplan: typeof PROTOCOL; to?: string } & (
  | ({ kind: 'outputs' } & Outputs)
  | { kind: 'status'; status: Status }
  | { kind: 'outlines'; byPath: Record<string, Place[]> }
  | ({ kind: 'write'; page: string } & Write)
  | { kind: 'read'; request: string; cell: string; withOutputs: boolean }
  | { kind: 'run'; below: string[]; source: string }
);

/**
 * Call `for_labextension` of a Python module in a kernel, or return null. It needs no `%load_ext`,
 * and adds no name, history entry or output.
 */
export async function evaluate<Result>(
  kernel: Kernel.IKernelConnection,
  module: string,
  argument: string,
): Promise<Result | null> {
  // A JSON string is a Python string too.
  const call = `for_labextension(${JSON.stringify(argument)})`;
  try {
    const { content } = await kernel.requestExecute({
      code: '',
      silent: true,
      store_history: false,
      stop_on_error: false,
      user_expressions: { result: `__import__('importlib').import_module('${module}').${call}` },
    }).done;
    const result = content.status === 'ok' ? content.user_expressions.result : null;
    return (result as { data?: Record<string, Result> })?.data?.['application/json'] ?? null;
  } catch {
    return null; // the kernel died or restarted
  }
}
