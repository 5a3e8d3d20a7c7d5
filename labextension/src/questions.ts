/** Keeping an open question, and what is typed under it, within the user's reach. */

import type { JupyterFrontEnd } from '@jupyterlab/application';

import { findCell } from './cells';
import type { KernelLink } from './link';

const LOOK_EVERY_MS = 100;
const MOST_LOOKS = 30;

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

/** Only while some of the cell is in sight: someone who has scrolled away is reading. */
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

/** A box sends its text when it loses the focus, which a reload does not tell it. */
export function sendTypingOnUnload(): void {
  window.addEventListener('beforeunload', () => {
    const box = document.activeElement;
    if (box?.closest('.gp-box')) {
      box.dispatchEvent(new Event('change', { bubbles: true }));
    }
  });
}

/** A widget's text box keeps every key to itself, so the shortcut for Allow would not work there. */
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
