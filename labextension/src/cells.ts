/** Inserting and running cells. */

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

export function insertCode(panel: NotebookPanel, index: number, source: string): CodeCell {
  const cell = { cell_type: 'code', source, metadata: { trusted: true } };
  panel.context.model.sharedModel.insertCell(index, cell);
  return panel.content.widgets[index] as CodeCell;
}

/** Also takes the keyboard focus, which a clicked button loses when it goes. */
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

export async function runBelow(panel: NotebookPanel, ids: string[], source: string): Promise<void> {
  await run(panel, insertCode(panel, lowest(panel, ids) + 1, source));
}

/** The kernel checks the ticket as the cell starts, as a queued cell may replace the plan. */
export async function approve(panel: NotebookPanel, planCell: Cell, status: Status): Promise<void> {
  const go = goCell(panel, planCell, status);
  if (go.model.executionState !== 'running') {
    await run(panel, go, { goalplan_ticket: status.ticket });
  }
}

/** Without the magics, the cell would run as the plain Python that it is. */
export async function askAgain(
  panel: NotebookPanel,
  cell: Cell,
  status: Status | null,
): Promise<void> {
  if (!(cell instanceof CodeCell) || cell.model.executionState === 'running') {
    return;
  }
  loadMagics(panel, status);
  await run(panel, cell, { goalplan_flags: 'fresh' });
}

/** A kernel that has sent no status may not have them. */
export function loadMagics(panel: NotebookPanel, status: Status | null): void {
  if (!status) {
    const load = { code: '%load_ext goalplan_magics', silent: true, store_history: false };
    panel.sessionContext.session?.kernel?.requestExecute(load);
  }
}

/** A plan that stopped goes on in its last cell, or below the cells that have run since. */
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

/** Whether it is the cell of the plan that this code was kept for, and that plan stands. */
function holds(cell: Cell, code: KeptOutline): boolean {
  const kept = readKept(cell.model.sharedModel.getSource());
  return (
    kept?.magic === 'plan' && kept.ending !== 'rejected' && code.planIds.includes(kept.planIds[0])
  );
}

function lowest(panel: NotebookPanel, ids: string[]): number {
  const cells = panel.content.widgets;
  const index = cells.findLastIndex(({ model }) => ids.includes(model.id));
  return index < 0 ? cells.length - 1 : index;
}
