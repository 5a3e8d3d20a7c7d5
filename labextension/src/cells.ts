/** Finding, inserting and running cells. */

import { type Cell, CodeCell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { type KeptOutline, readKept } from './kept';
import type { Status } from './protocol';

// With words or --skip, a %go cell would run something other than the plan on screen.
const PLAIN_GO = /^\s*(%%?|# goalplan: )go([ \t]+--(yes|keep-going|repair|fresh|refresh))*\s*$/;

export function findCell(panel: NotebookPanel, id: string): CodeCell | undefined {
  const cell = panel.isDisposed ? null : panel.content.widgets.find(({ model }) => model.id === id);
  return cell instanceof CodeCell ? cell : undefined;
}

export function cellAround(panel: NotebookPanel, node: Node): Cell | undefined {
  return panel.content.widgets.find((cell) => cell.node.contains(node));
}

export function insertCode(panel: NotebookPanel, index: number, source: string): CodeCell {
  const cell = { cell_type: 'code', source, metadata: { trusted: true } };
  panel.context.model.sharedModel.insertCell(index, cell);
  return panel.content.widgets[index] as CodeCell;
}

/** Select a cell, scroll to it, and give it the keyboard focus. */
export async function reveal(panel: NotebookPanel, cell: Cell): Promise<void> {
  panel.content.mode = 'command';
  panel.content.deselectAll();
  panel.content.activeCellIndex = panel.content.widgets.indexOf(cell);
  await panel.content.scrollToCell(cell);
  // The user may have moved to another cell during the scroll.
  if (panel.content.activeCell === cell) {
    cell.node.focus({ preventScroll: true });
  }
}

export async function run(panel: NotebookPanel, cell: CodeCell, metadata = {}): Promise<void> {
  const { recordTiming } = panel.content.notebookConfig;
  const finished = CodeCell.execute(cell, panel.sessionContext, { recordTiming, ...metadata });
  void reveal(panel, cell);
  await finished.catch(() => undefined); // a restart cancels it
}

/** Run `source` in a new cell, under the lowest of the cells with these ids. */
export async function runBelow(panel: NotebookPanel, ids: string[], source: string): Promise<void> {
  await run(panel, insertCode(panel, lowest(panel, ids) + 1, source));
}

/**
 * Run the pending plan in a `%go` cell. The kernel checks the ticket as that cell starts, since a
 * queued cell may replace the plan first.
 */
export async function approve(panel: NotebookPanel, planCell: Cell, status: Status): Promise<void> {
  const go = goCell(panel, planCell, status);
  if (go.model.executionState !== 'running') {
    await run(panel, go, { goalplan_ticket: status.ticket });
  }
}

/** Run a cell as if its magic had these flags. Without the magics, it would run as plain Python. */
export async function runAgain(
  panel: NotebookPanel,
  cell: Cell,
  status: Status | null,
  flags: string,
): Promise<void> {
  if (!(cell instanceof CodeCell) || cell.model.executionState === 'running') {
    return;
  }
  loadMagics(panel, status);
  await run(panel, cell, { goalplan_flags: flags });
}

/** Load the magics, unless the kernel has sent a status and so has them. */
export function loadMagics(panel: NotebookPanel, status: Status | null): void {
  if (!status) {
    const load = { code: '%load_ext goalplan_magics', silent: true, store_history: false };
    panel.sessionContext.session?.kernel?.requestExecute(load);
  }
}

/** Find or insert the `%go` cell. A stopped plan goes on in its last cell, or below later work. */
function goCell(panel: NotebookPanel, planCell: Cell, { planId, planCells }: Status): CodeCell {
  const cells = panel.content.widgets;
  const last = lowest(panel, [planCell.model.id, ...planCells]);
  const cell = cells.at(cells[last].model.id === planCells[0] ? last : last + 1);
  const source = cell?.model.sharedModel.getSource() ?? '';
  const kept = readKept(source);
  // Code for an earlier text of this plan is replaced, or Run All would run both.
  const isAnothersCode =
    kept && !kept.planIds.includes(planId) && cells.some((c) => c !== planCell && holds(c, kept));
  if (cell instanceof CodeCell && PLAIN_GO.test(source.slice(0, kept?.start)) && !isAnothersCode) {
    return cell;
  }
  return insertCode(panel, last + 1, '%go');
}

/** Tell whether a cell holds the plan that this code was kept for, and it was not rejected. */
function holds(cell: Cell, code: KeptOutline): boolean {
  const kept = readKept(cell.model.sharedModel.getSource());
  return (
    kept?.magic === 'plan' && kept.ending !== 'rejected' && code.planIds.includes(kept.planIds[0])
  );
}

/** Return the index of the lowest cell with one of these ids, or else of the last cell. */
function lowest(panel: NotebookPanel, ids: string[]): number {
  const cells = panel.content.widgets;
  const index = cells.findLastIndex(({ model }) => ids.includes(model.id));
  return index < 0 ? cells.length - 1 : index;
}
