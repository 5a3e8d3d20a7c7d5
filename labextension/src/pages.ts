/** With real-time collaboration, pages share one document, and only one of them may write a change. */

import type { NotebookPanel } from '@jupyterlab/notebook';

const FIELD = 'goalplanPage';

export function announcePage(panel: NotebookPanel): void {
  const page = panel.sessionContext.session?.kernel?.clientId;
  panel.context.model.sharedModel.awareness.setLocalStateField(FIELD, page);
}

/** The page that ran the cell, or if that is gone, the first of the others. */
export function writesFor(panel: NotebookPanel, page: string): boolean {
  const states = [...panel.context.model.sharedModel.awareness.getStates().values()];
  const pages: string[] = states.map((state) => state[FIELD]).filter(Boolean);
  const writer = pages.includes(page) ? page : pages.sort()[0];
  return !writer || writer === panel.sessionContext.session?.kernel?.clientId;
}
