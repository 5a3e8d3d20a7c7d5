/** Keeping our controls within reach: in sight, and usable by keyboard alone. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { Cell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { cellAround, findCell } from './cells';
import type { KernelLink } from './link';

const LOOK_EVERY_MS = 100;
const MOST_LOOKS = 30;
const CONTROL =
  ':is(.gp-controls, gp-edits) :is(button, input, textarea):not(.gp-share *, :disabled), .gp-fix';
/** These act on kept work, which many cells have, so only the selected cell's count. */
const KEPT_CONTROL = '.gp-action, .gp-keep, .gp-fold-toggle';
const EDITOR = '.gp-controls .gp-editor textarea';

/**
 * Move the focus to the open question, or else to the controls nearest to the selected cell.
 * Shift+Enter selects the next cell, so the cells above come before those below.
 */
export async function focusControls({ content }: NotebookPanel): Promise<void> {
  const [cells, index] = [content.widgets, content.activeCellIndex];
  const others = [...cells.slice(0, index).reverse(), ...cells.slice(index + 1)];
  const places = [
    ...cells.map((cell) => ({ cell, selector: '.gp-question button' })),
    ...[CONTROL, KEPT_CONTROL].map((selector) => ({ cell: cells[index], selector })),
    ...others.map((cell) => ({ cell, selector: CONTROL })),
  ];
  for (const { cell, selector } of places) {
    const controls = [...(cell?.node.querySelectorAll<HTMLElement>(selector) ?? [])];
    if (controls.length && !cell.inViewport) {
      await content.scrollToCell(cell, 'end'); // or it may not be drawn
    }
    const control = controls.find((each) => each.offsetParent);
    if (control) {
      control.focus();
      return;
    }
  }
}

/**
 * Pass the focus on when the control that has it goes: to an editor that it opened, or else to the
 * selected cell. Never to the next Allow, as a second Enter would run code that nobody has read.
 */
export function passFocusOn(panel: NotebookPanel): void {
  let observer: MutationObserver | undefined;
  const watch = (control: Element, cell: Cell) => {
    const hadEditor = !!cell.node.querySelector(EDITOR);
    observer?.disconnect();
    observer = new MutationObserver(() => {
      const focused = document.activeElement;
      const editor = hadEditor ? null : cell.node.querySelector<HTMLElement>(EDITOR);
      if (![document.body, control, cell.node].some((node) => node === focused)) {
        observer?.disconnect(); // the user has moved on
      } else if (editor) {
        editor.focus();
      } else if (focused === document.body && !(control as HTMLElement).offsetParent) {
        // Not `cell`: focusing that would select it again, if the control led to another cell.
        panel.content.activeCell?.node.focus({ preventScroll: true });
      }
    });
    observer.observe(cell.node, { childList: true, subtree: true });
  };
  panel.content.node.addEventListener('focusin', ({ target }) => {
    const control = target as Element;
    const cell = control.closest('.gp-controls, gp-edits') && cellAround(panel, control);
    if (cell) {
      watch(control, cell);
    }
  });
}

/** Let Escape go from our controls back to their cell. A widget's box would keep the key. */
export function leaveOnEscape(panel: NotebookPanel): void {
  const onKey = ({ key, target, isComposing }: KeyboardEvent) => {
    const control = target as Element;
    if (key === 'Escape' && !isComposing && control.matches(`${CONTROL}, ${KEPT_CONTROL}`)) {
      cellAround(panel, control)?.node.focus({ preventScroll: true });
    }
  };
  panel.content.node.addEventListener('keydown', onKey, { capture: true });
}

/** Scroll to each new question, and ask for it again if the user clears its cell's outputs. */
export function keepQuestionsInReach(link: KernelLink): void {
  const { panel } = link;
  let waitingIn = '';
  // Not at once: putting the outputs back also empties the cell, for a moment.
  const askForOutputs = () =>
    void setTimeout(() => {
      if (findCell(panel, waitingIn)?.model.outputs.length === 0) {
        link.askForOutputs(waitingIn);
      }
    });
  link.changed.connect(() => {
    const now = link.status?.waiting ? link.status.runningCell : '';
    if (now !== waitingIn) {
      findCell(panel, waitingIn)?.model.outputs.changed.disconnect(askForOutputs);
      const cell = findCell(panel, (waitingIn = now));
      cell?.model.outputs.changed.connect(askForOutputs);
      askForOutputs();
      void (cell && scrollToQuestion(cell.node, panel.content.node));
    }
  });
}

/** Scroll to a question once it is drawn, unless the user has scrolled away from its cell. */
async function scrollToQuestion(cell: HTMLElement, notebook: HTMLElement): Promise<void> {
  for (let looks = 0; looks < MOST_LOOKS; looks++) {
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
    const question = cell.querySelector('.gp-question');
    if (question?.querySelector('button')) {
      const [box, view] = [cell.getBoundingClientRect(), notebook.getBoundingClientRect()];
      if (box.bottom > view.top && box.top < view.bottom) {
        question.scrollIntoView({ block: 'nearest' });
      }
      return;
    }
  }
}

/** Send what is typed in a box before a reload. A box sends it only as it loses the focus. */
export function sendTypingOnUnload(): void {
  window.addEventListener('beforeunload', () => {
    const box = document.activeElement;
    if (box?.closest('.gp-box')) {
      box.dispatchEvent(new Event('change', { bubbles: true }));
    }
  });
}

/** Let the shortcut for Allow work in a widget's editor, which keeps every key to itself. */
export function passShortcutsOn(app: JupyterFrontEnd): void {
  document.addEventListener(
    'keydown',
    (event) => {
      const isInEditor = (event.target as Element).closest?.('.gp-editor');
      if (isInEditor && event.shiftKey && (event.ctrlKey || event.metaKey)) {
        app.commands.processKeydownEvent(event);
      }
    },
    { capture: true },
  );
}
