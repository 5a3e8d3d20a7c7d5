/** Fix, under the cell that failed last, and Replace my cell, under the answer. */

import { Notification } from '@jupyterlab/apputils';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { findCell, reveal, runBelow } from './cells';
import type { KernelLink } from './link';

export function offerFix(link: KernelLink): void {
  const { panel } = link;
  const button = Object.assign(document.createElement('button'), {
    className: 'gp-fix',
    textContent: 'Fix',
    title: 'Send this cell and its error to the model, as %fix does',
  });
  button.addEventListener('click', () => {
    button.remove();
    void runBelow(panel, [offered], '%fix');
  });

  let offered = '';
  const place = () => {
    const cell = findCell(panel, link.status?.failedCell ?? '');
    const outputs = cell?.model.outputs;
    if (!cell || !outputs?.length || outputs.get(outputs.length - 1).type !== 'error') {
      button.remove();
    } else {
      offered = cell.model.id;
      cell.node.append(button);
    }
  };
  let followed: ReturnType<typeof findCell>;
  link.changed.connect(() => {
    const cell = findCell(panel, link.status?.failedCell ?? '');
    if (cell !== followed) {
      followed?.model?.outputs.changed.disconnect(place);
      (followed = cell)?.model.outputs.changed.connect(place);
      place();
    }
  });
}

/** Never replaces an edited cell. One that ran before `%load_ext` has no id, so its text finds it. */
export async function replaceCell(panel: NotebookPanel, button: HTMLButtonElement): Promise<void> {
  const { cell: id, was, text } = JSON.parse(button.value) as Record<string, string>;
  const cell = panel.content.widgets.findLast(
    ({ model }) => (!id || model.id === id) && model.sharedModel.getSource().trim() === was.trim(),
  );
  if (!cell) {
    Notification.warning('That cell has changed or gone since it failed, so nothing is replaced.', {
      autoClose: 10000,
    });
    return;
  }
  cell.model.sharedModel.setSource(text);
  Object.assign(button, { disabled: true, textContent: 'Replaced. Run it when you are ready' });
  await reveal(panel, cell);
}
