/** Keep as cells: Python turns a kept cell's text into plain cells, and this adds the outputs. */

import { Notification } from '@jupyterlab/apputils';
import { type Cell, CodeCell } from '@jupyterlab/cells';
import type { ICodeCell, IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';

import { reveal } from './cells';
import { isOurs, WIDGET_VIEW } from './outputs';
import { evaluate, PLAIN_CELLS_MODULE, type PlainCells } from './protocol';

const BUSY_AFTER_MS = 1500;
const NO_PYTHON =
  'Keep as cells found no kernel with this release of goalplan-magics. Install it in the kernel.';
const CHANGED = 'The cell changed while it was being converted, so it is left as it is.';

const converting = new WeakSet<Cell>();

/**
 * Replace a kept cell with plain cells, and return whether that was done.
 * `text` is the work of a cell that could not keep it itself. That cell then stays.
 */
export async function keepAsCells(
  panel: NotebookPanel,
  kernels: Kernel.IManager,
  cell: Cell,
  text = '',
): Promise<boolean> {
  if (!(cell instanceof CodeCell) || converting.has(cell)) {
    return false;
  }
  converting.add(cell);
  if (!(await endsSoon(cell))) {
    converting.delete(cell);
    return false;
  }
  const source = cell.model.sharedModel.getSource();
  const reply = await convert(panel, kernels, text || source);
  converting.delete(cell);
  if (cell.isDisposed) {
    return false;
  }
  const hasChanged = isRunning(cell) || cell.model.sharedModel.getSource() !== source;
  if (!reply || 'error' in reply || hasChanged) {
    const problem = !reply ? NO_PYTHON : 'error' in reply ? reply.error : CHANGED;
    Notification.warning(problem, { autoClose: 10000 });
    return false;
  }
  const code = reply.cells.filter(({ cell_type }) => cell_type === 'code') as ICodeCell[];
  code.forEach(({ metadata }) => (metadata.trusted = false)); // or an output's script runs again
  placeOutputs(code.slice(0, reply.pieces), cell.model.outputs.toJSON());

  const index = panel.content.widgets.indexOf(cell);
  const notebook = panel.context.model.sharedModel;
  // One transaction, so that one undo brings the cell back.
  notebook.transact(() => {
    notebook.insertCells(index + 1, reply.cells);
    if (!text) {
      notebook.deleteCell(index);
    }
  });
  await reveal(panel, panel.content.widgets[text ? index + 1 : index]);
  return true;
}

/** Wait a moment for a running cell to end, as its button is drawn just before that. */
async function endsSoon(cell: CodeCell): Promise<boolean> {
  const deadline = Date.now() + BUSY_AFTER_MS;
  while (!cell.isDisposed && isRunning(cell) && Date.now() < deadline) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  return !cell.isDisposed && !isRunning(cell);
}

function isRunning(cell: CodeCell): boolean {
  return cell.model.executionState === 'running';
}

/**
 * Have Python convert a kept cell. If the notebook's kernel is missing, busy or lacks the package,
 * ask a temporary one: of the notebook's kind, then of the server's default kind.
 */
async function convert(
  panel: NotebookPanel,
  kernels: Kernel.IManager,
  source: string,
): Promise<PlainCells | null> {
  const { session, specsManager } = panel.sessionContext;
  const timeout = new Promise<null>((resolve) => setTimeout(resolve, BUSY_AFTER_MS, null));
  const ask = (kernel: Kernel.IKernelConnection) =>
    evaluate<PlainCells>(kernel, PLAIN_CELLS_MODULE, source);
  let reply = session?.kernel ? await Promise.race([ask(session.kernel), timeout]) : null;
  const { specs } = specsManager;
  for (const name of new Set([panel.context.model.defaultKernelName, specs?.default ?? ''])) {
    if (!reply && specs?.kernelspecs[name]?.language === 'python') {
      const kernel = await kernels.startNew({ name }).catch(() => null);
      reply = kernel && (await ask(kernel));
      void kernel?.shutdown().catch(() => undefined); // it may have died
    }
  }
  return reply;
}

/** Give each output to the cell whose code was shown above it, or else to the last cell. */
function placeOutputs(cells: ICodeCell[], outputs: IOutput[]): void {
  let [target, next] = [cells.at(-1), 0];
  for (const output of outputs) {
    const data = (output.data ?? {}) as Record<string, unknown>;
    const shown = String(data['text/plain']);
    if (!isOurs(data)) {
      const kept = Object.entries(data).filter(([kind]) => kind !== WIDGET_VIEW);
      const saved = output.data ? { ...output, data: Object.fromEntries(kept) } : output;
      target?.outputs.push(...(output.output_type === 'error' ? [] : [saved as IOutput]));
    } else if (String(data['text/html']).includes('class="gp-piece"')) {
      cells.at(-1)?.outputs.push(output); // folded pieces, whose outputs are nowhere else
    } else if (shown.startsWith('>>> ')) {
      const proposed = shown.replace(/^(?:>>>|\.\.\.) ?/gm, '').trim();
      const index = cells.findIndex(
        ({ source }, index) => index >= next && proposed.startsWith(String(source).trim()),
      );
      target = cells[index];
      next = Math.max(next, index);
    }
  }
}
