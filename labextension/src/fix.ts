/** Fix, under the cell that failed last. */

import { findCell, runBelow } from './cells';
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
