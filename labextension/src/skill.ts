/** Save as skill: asks for a name, and runs `%goal save` in a new cell. */

import { InputDialog } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';

import { loadMagics, runBelow } from './cells';
import type { KernelLink } from './link';

const GOAL_ID = /^g-[0-9a-z]+$/;

export async function saveAsSkill(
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
