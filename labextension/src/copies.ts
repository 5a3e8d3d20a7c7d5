/** A pasted copy of a cell has the same buttons as the cell itself. They act where they are used. */

import { CodeCell } from '@jupyterlab/cells';

import { findCell } from './cells';
import type { KernelLink } from './link';
import { outlineOf } from './outline';
import { clearDeadWidgets, findOurWidgets } from './outputs';
import { viewsOf } from './pages';

export function followButtons(link: KernelLink): void {
  const { content } = link.panel;
  const onUse = (event: Event) => {
    const control = (event.target as Element).closest('.gp-controls :is(button, input)');
    const cell = control && content.widgets.find(({ node }) => node.contains(control));
    if (cell instanceof CodeCell && (!(event instanceof KeyboardEvent) || event.key === 'Enter')) {
      moveRunTo(link, cell);
    }
  };
  content.node.addEventListener('click', onUse, { capture: true });
  content.node.addEventListener('keydown', onUse, { capture: true });
}

/** The kernel knows a cell by its id. So the copy takes that id, and the buttons leave the others. */
function moveRunTo(link: KernelLink, cell: CodeCell): void {
  const { panel } = link;
  const widgets = findOurWidgets(panel);
  const own = widgets.filter((widget) => widget.cell === cell);
  const id = own.at(-1)?.output.metadata.goalplan_cell;
  if (typeof id !== 'string' || id === cell.model.id) {
    return;
  }
  for (const view of viewsOf(panel)) {
    stopDrawing(findCell(view, id));
  }
  const others = widgets.filter((widget) => widget.cell !== cell);
  clearDeadWidgets(others, (modelId) => !own.some((widget) => widget.modelId === modelId));
  const outline = outlineOf(panel);
  outline.giveId(cell.model.sharedModel, id);
  outline.changed.emit();
  link.askForOutputs(id);
}

/** JupyterLab would go on adding the run's outputs to the cell that sent its request. */
function stopDrawing(cell: CodeCell | undefined): void {
  const area = cell?.outputArea;
  if (area?.detachFuture) {
    area.detachFuture();
  } else if (area?.future) {
    area.future.onIOPub = () => undefined; // as in JupyterLab 4.4
  }
}
