/** The buttons that the page handles itself: Approve, Keep as cells, Ask again, Resume, Fix and Save as skill. */

import { InputDialog } from '@jupyterlab/apputils';
import { type Cell, CodeCell } from '@jupyterlab/cells';

import { approve, cellAround, findCell, loadMagics, runAgain, runBelow } from './cells';
import type { KernelLink } from './link';
import { outlineOf } from './outline';
import { clearDeadWidgets, findOurWidgets } from './outputs';
import { viewsOf } from './pages';
import { keepAsCells } from './plain';

export function button(className: string, text: string, onClick?: () => void): HTMLButtonElement {
  const element = document.createElement('button');
  return Object.assign(element, { className, textContent: text, onclick: onClick ?? null });
}

/** Take over Approve before its widget gets the click, and handle our buttons that are no widgets. */
export function takeOverClicks(link: KernelLink): void {
  const { panel } = link;
  const onClick = (event: MouseEvent) => {
    const button = (event.target as Element).closest('button');
    const cell = button && cellAround(panel, button);
    if (!button || !cell) {
      return;
    }
    const { status } = link;
    // A stale Approve is left to its widget, which runs nothing.
    if (status && button.classList.contains(`gp-ticket-${status.ticket}`)) {
      event.stopPropagation();
      void approve(panel, cell, status);
    } else if (button.classList.contains('gp-keep')) {
      void keepAsCells(panel, link.kernels, cell, button.value).then((isDone) => {
        button.disabled ||= isDone && !!button.value; // or a second click would insert them again
      });
    } else if (button.classList.contains('gp-skill')) {
      void saveAsSkill(link, cell, button);
    } else if (button.classList.contains('gp-ask-again')) {
      void runAgain(panel, cell, status, 'fresh');
    } else if (button.classList.contains('gp-resume')) {
      void runAgain(panel, cell, status, 'repair');
    }
  };
  panel.content.node.addEventListener('click', onClick, { capture: true });
}

const GOAL_ID = /^g-[0-9a-z]+$/;

/** Ask for a skill's name, and run `%goal save` in a new cell. */
async function saveAsSkill(
  { panel, status }: KernelLink,
  cell: Cell,
  button: HTMLButtonElement,
): Promise<void> {
  // The button is a saved output, which anyone may have written.
  if (!GOAL_ID.test(button.value)) {
    return;
  }
  const { value: name } = await InputDialog.getText({
    title: 'Save as skill',
    label: 'Its name, in lower-case letters, digits and hyphens',
    text: button.name,
    pattern: '(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*',
    required: true,
    okLabel: 'Save',
  });
  if (name) {
    loadMagics(panel, status);
    await runBelow(panel, [cell.model.id], `%goal save ${button.value} ${name}`);
  }
}

/** Show Fix under the cell that failed last, for as long as its last output is the error. */
export function offerFix(link: KernelLink): void {
  const { panel } = link;
  let offered = '';
  const fix = button('gp-fix', 'Fix', () => {
    fix.remove();
    void runBelow(panel, [offered], '%fix');
  });
  fix.title = 'Send this cell and its error to the model, as %fix does';

  const place = () => {
    const cell = findCell(panel, link.status?.failedCell ?? '');
    const outputs = cell?.model.outputs;
    if (!cell || !outputs?.length || outputs.get(outputs.length - 1).type !== 'error') {
      fix.remove();
    } else {
      offered = cell.model.id;
      cell.node.append(fix);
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

/** Make a widget act on the cell where it is used. A pasted copy shows the original's widgets. */
export function followButtons(link: KernelLink): void {
  const { content } = link.panel;
  const onUse = (event: Event) => {
    const control = (event.target as Element).closest('.gp-controls :is(button, input)');
    const cell = control && cellAround(link.panel, control);
    if (cell instanceof CodeCell && (!(event instanceof KeyboardEvent) || event.key === 'Enter')) {
      moveRunTo(link, cell);
    }
  };
  content.node.addEventListener('click', onUse, { capture: true });
  content.node.addEventListener('keydown', onUse, { capture: true });
}

/** Give a copy the id by which the kernel knows its run, and take the buttons from the others. */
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

/** Stop JupyterLab from adding the run's outputs to the cell that sent its request. */
function stopDrawing(cell: CodeCell | undefined): void {
  const area = cell?.outputArea;
  if (area?.detachFuture) {
    area.detachFuture();
  } else if (area?.future) {
    area.future.onIOPub = () => undefined; // as in JupyterLab 4.4
  }
}
