/**
 * Views of one notebook share its document, and so do pages with real-time collaboration.
 * Only one of them may write a change.
 */

import { CodeCell, type ICodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { hasMagic } from './kept';

const FIELD = 'goalplanPage';

const views = new WeakMap<NotebookPanel['context'], NotebookPanel[]>();

export function addView(panel: NotebookPanel): void {
  views.set(panel.context, [...viewsOf(panel), panel]);
}

/** Return the open views of this panel's notebook, oldest first. */
export function viewsOf({ context }: NotebookPanel): NotebookPanel[] {
  return (views.get(context) ?? []).filter((view) => !view.isDisposed);
}

export function announcePage(panel: NotebookPanel): void {
  const page = panel.sessionContext.session?.kernel?.clientId;
  panel.context.model.sharedModel.awareness.setLocalStateField(FIELD, page);
}

/** Tell whether this view writes: the first view of the page that ran the cell, else of another. */
export function writesFor(panel: NotebookPanel, page: string): boolean {
  const states = [...panel.context.model.sharedModel.awareness.getStates().values()];
  const pages: string[] = states.map((state) => state[FIELD]).filter(Boolean);
  const writer = pages.includes(page) ? page : pages.sort()[0];
  const isThisPage = !writer || writer === panel.sessionContext.session?.kernel?.clientId;
  return isThisPage && viewsOf(panel)[0] === panel;
}

/** Make what another page runs look the same here. */
export function sharePage(panel: NotebookPanel): void {
  const { model } = panel.context;
  if (!model.collaborative) {
    return;
  }
  const { awareness } = model.sharedModel;
  // A new page would otherwise learn of this one at the next heartbeat, and both would write.
  awareness.on('change', ({ added }: { added: number[] }) => {
    if (added.length && !panel.isDisposed) {
      announcePage(panel);
    }
  });

  let isRemote = false;
  awareness.doc.on('beforeObserverCalls', ({ local }) => (isRemote = !local));
  awareness.doc.on('afterTransaction', () => (isRemote = false));
  const watched = new WeakSet<ICodeCellModel>();
  const watch = ({ model: cell }: CodeCell) => {
    if (watched.has(cell)) {
      return;
    }
    watched.add(cell);
    cell.sharedModel.metadataChanged.connect(() => followTrust(cell));
    cell.outputs.changed.connect(() => {
      if (isRemote) {
        isRemote = false; // or each output that we move would bring us here again
        restoreOrder(cell);
        isRemote = true;
      }
    });
  };
  const watchAll = () => panel.content.widgets.filter((c) => c instanceof CodeCell).forEach(watch);
  model.cells.changed.connect(watchAll);
  watchAll();
}

/**
 * Trust an empty cell that another page has trusted, as a reload would. JupyterLab reads a cell's
 * trust only as it loads it, and shows no buttons in an untrusted one.
 */
function followTrust(cell: ICodeCellModel): void {
  const isOurs = hasMagic(cell.sharedModel.getSource());
  if (isOurs && cell.getMetadata('trusted') === true && !cell.sharedModel.getOutputs().length) {
    cell.trusted = true;
  }
}

/**
 * Move an output that another page has redrawn back to its place, from the end of the cell.
 * This runs while JupyterLab applies that change, when it sends none of ours to the other pages.
 */
function restoreOrder({ outputs, sharedModel }: ICodeCellModel): void {
  const shared = sharedModel.getOutputs();
  const first = shared.findIndex(
    ({ metadata }, index) =>
      (metadata as { goalplan?: string } | undefined)?.goalplan !==
      outputs.get(index)?.metadata.goalplan,
  );
  if (first >= 0 && shared.length === outputs.length) {
    while (outputs.length > first) {
      outputs.remove(outputs.length - 1);
    }
    shared.slice(first).forEach((output) => outputs.add(output));
  }
}
