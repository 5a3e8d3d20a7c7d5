/** Our entries in the command palette, which shortcuts and the status bar also call. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ICommandPalette } from '@jupyterlab/apputils';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { approve, insertCode, reveal, run } from './cells';
import { readKept } from './kept';
import { focusControls } from './keyboard';
import type { KernelLink } from './link';
import { cellShowingPlan } from './outputs';
import { keepAsCells } from './plain';

const LOADS_MAGICS = /load_ext\s+goalplan_magics/;

interface Command {
  label: string;
  isEnabled: (link: KernelLink) => boolean;
  execute: (link: KernelLink) => Promise<unknown>;
}

const COMMANDS: Record<string, Command> = {
  'goalplan:plan': { label: 'Plan a Task', isEnabled: () => true, execute: startPlan },
  'goalplan:go': {
    label: 'Go: Run the Pending Plan',
    isEnabled: ({ status }) => !!status && status.plan !== null && !status.running,
    execute: go,
  },
  'goalplan:stop': {
    label: 'Stop the Agent',
    // After a page reload, a busy kernel cannot say what it is doing.
    isEnabled: ({ status, kernel }) => (status ? !!status.running : !!kernel),
    execute: async ({ kernel }) => kernel?.interrupt(),
  },
  'goalplan:keep': {
    label: 'Keep as Cells',
    isEnabled: ({ panel }) =>
      !!readKept(panel.content.activeCell?.model.sharedModel.getSource() ?? ''),
    execute: async ({ panel, kernels }) =>
      panel.content.activeCell && keepAsCells(panel, kernels, panel.content.activeCell),
  },
  'goalplan:card': {
    label: "Go to the Cell's Buttons",
    isEnabled: () => true,
    execute: ({ panel }) => focusControls(panel),
  },
  'goalplan:question': {
    label: 'Show the Open Question',
    isEnabled: ({ status }) => !!status?.waiting,
    execute: ({ panel }) => showQuestion(panel),
  },
  'goalplan:allow': {
    label: 'Allow the Proposed Code',
    isEnabled: ({ panel }) => !!findQuestion(panel, 'button.gp-allow'),
    execute: ({ panel }) => allow(panel),
  },
};

export function addCommands(
  app: JupyterFrontEnd,
  palette: ICommandPalette | null,
  current: () => KernelLink | undefined,
): void {
  for (const [id, { label, isEnabled, execute }] of Object.entries(COMMANDS)) {
    const usable = () => {
      const link = current();
      return link && isEnabled(link) ? link : undefined;
    };
    app.commands.addCommand(id, {
      label,
      isEnabled: () => !!usable(),
      execute: () => {
        const link = usable();
        return link && execute(link);
      },
    });
    palette?.addItem({ command: id, category: 'Goalplan' });
  }
}

/** Start a `%plan` cell for the user to finish, under `%load_ext` if the notebook has none. */
async function startPlan({ panel, status }: KernelLink): Promise<void> {
  const notebook = panel.content;
  const sources = notebook.widgets.map((cell) => cell.model.sharedModel.getSource());
  let index = notebook.activeCellIndex + 1;
  if (!status && !sources.some((source) => LOADS_MAGICS.test(source))) {
    void run(panel, insertCode(panel, index++, '%load_ext goalplan_magics'));
  }
  const cell = insertCode(panel, index, '%plan ');
  await reveal(panel, cell);
  await cell.ready;
  notebook.mode = 'edit';
  cell.editor?.focus();
  cell.editor?.setCursorPosition({ line: 0, column: '%plan '.length });
}

/** Approve the pending plan. One that no cell shows, as after a restart, is shown and not run. */
async function go({ panel, status }: KernelLink): Promise<void> {
  const planCell = status && cellShowingPlan(panel, status.ticket);
  if (planCell) {
    await approve(panel, planCell, status);
  } else {
    await run(panel, insertCode(panel, panel.content.activeCellIndex + 1, '%plan'));
  }
}

function findQuestion(panel: NotebookPanel, selector: string) {
  for (const cell of panel.content.widgets) {
    const button = cell.node.querySelector<HTMLButtonElement>(selector);
    if (button) {
      return { cell, button };
    }
  }
  return undefined;
}

/** Press Allow. If it is out of sight, only scroll to it, so that no code runs unseen. */
async function allow(panel: NotebookPanel): Promise<void> {
  const question = findQuestion(panel, 'button.gp-allow');
  if (!question) {
    return;
  }
  const { button } = question;
  const [box, view] = [button.getBoundingClientRect(), panel.content.node.getBoundingClientRect()];
  if (box.height > 0 && box.bottom > view.top && box.top < view.bottom) {
    button.focus(); // edited code is sent when its box loses the focus
    button.click();
  } else {
    await showQuestion(panel);
  }
}

async function showQuestion(panel: NotebookPanel): Promise<void> {
  const question = findQuestion(panel, '.gp-question button');
  if (question) {
    await panel.content.scrollToCell(question.cell, 'end');
    question.button.scrollIntoView({ block: 'nearest' });
  }
}
