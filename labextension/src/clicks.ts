import { approve, askAgain } from './cells';
import type { KernelLink } from './link';
import { keepAsCells } from './plain';
import { saveAsSkill } from './skill';

/** Take over Approve before its widget gets the click, and handle our buttons that are no widgets. */
export function takeOverClicks(link: KernelLink): void {
  const { panel } = link;
  const onClick = (event: MouseEvent) => {
    const button = (event.target as Element).closest('button');
    const cell = button && panel.content.widgets.find((each) => each.node.contains(button));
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
      void askAgain(panel, cell, status);
    }
  };
  panel.content.node.addEventListener('click', onClick, { capture: true });
}
