/** The card of proposed changes: a merge view of each, with Accept and Reject. */

import { EditorState } from '@codemirror/state';
import { EditorView, lineNumbers } from '@codemirror/view';
import { type IEditorLanguageRegistry, jupyterTheme } from '@jupyterlab/codemirror';

import { button } from './buttons';
import { cellAround, reveal } from './cells';
import { type CellToRun, Edits, type EditState } from './edits';
import type { KernelLink } from './link';
import type { CellEdit } from './protocol';

const SHOWN_CHARS = 70;
const STATES: Record<EditState, string> = {
  open: '',
  unfit: '', // the card says why
  accepted: 'Accepted. Undo takes it back.',
  rejected: 'Rejected.',
  changed: 'That cell has changed since, so it is left as it is.',
  gone: 'That cell is gone.',
};

/** Define `<gp-edits>`, which the kernel sends with plain differences for other front ends. */
export function drawProposals(
  linkAround: (node: Node) => KernelLink | undefined,
  languages: IEditorLanguageRegistry,
): void {
  class ProposalCard extends HTMLElement {
    private draw: (() => void) | null = null;
    private link: KernelLink | undefined;

    connectedCallback(): void {
      this.link = linkAround(this);
      const host = this.link && cellAround(this.link.panel, this);
      if (this.link && host) {
        const proposal = JSON.parse(this.dataset.proposal ?? '');
        this.draw ??= addControls(this, this.link, new Edits(this.link, host, proposal), languages);
        this.link.panel.context.model.contentChanged.connect(this.draw, this);
        this.draw();
      }
    }

    disconnectedCallback(): void {
      if (this.draw) {
        this.link?.panel.context.model?.contentChanged.disconnect(this.draw, this);
      }
    }
  }
  customElements.define('gp-edits', ProposalCard);
}

/** Add the buttons to a card, and return the function that brings them up to date. */
function addControls(
  card: HTMLElement,
  { panel }: KernelLink,
  edits: Edits,
  languages: IEditorLanguageRegistry,
): () => void {
  const rows = edits.proposal.edits.map((edit, index) => {
    const part = card.querySelectorAll('.gp-edit')[index];
    const goTo = button('gp-action', 'Go to cell', () => {
      const cell = edits.target(edit);
      void (cell && reveal(panel, cell));
    });
    const choices = [
      button('gp-action', 'Accept', () => edits.accept(edit)),
      button('gp-action', 'Reject', () => edits.reject(edit)),
    ];
    const words = Object.assign(document.createElement('span'), { role: 'status' });
    part.append(row(...choices, goTo, words));
    void showMerge(part.querySelector('.gp-difference') as HTMLElement, edit, languages);
    return { edit, choices, goTo, words };
  });
  const outcome = Object.assign(document.createElement('span'), { role: 'status' });
  const acceptAndRun = async () => {
    const listed = await edits.acceptAll();
    let chosen = listed;
    if (listed.some(({ isTicked }) => !isTicked)) {
      foot.style.display = 'none';
      chosen = await askWhichToRun(card, listed);
      foot.style.display = '';
    }
    outcome.textContent = summary(listed, chosen);
    await edits.run(chosen);
  };
  const run = button('gp-action gp-main-action', '', () => {
    run.disabled = true;
    void acceptAndRun().finally(() => (run.disabled = false));
  });
  run.title = 'Run the changed cells, and the later cells that depend on them';
  const foot = row(run, outcome);
  card.append(foot);

  return () => {
    const states = rows.map(({ edit, choices, goTo, words }) => {
      const state = edits.state(edit);
      choices.forEach((choice) => (choice.hidden = state !== 'open'));
      goTo.hidden = !edits.target(edit);
      words.textContent = STATES[state];
      return state;
    });
    card
      .closest('.gp-card')
      ?.querySelector('.gp-chip')
      ?.toggleAttribute('hidden', states.includes('accepted'));
    run.hidden = !states.includes('open') && !states.includes('accepted');
    run.textContent = states.includes('open') ? 'Accept and run' : 'Run';
  };
}

/** Ask which cells to run, showing what each may do outside the kernel. Cancel chooses none. */
function askWhichToRun(card: HTMLElement, listed: CellToRun[]): Promise<CellToRun[]> {
  const ticks = listed.map(({ isTicked }) =>
    Object.assign(document.createElement('input'), { type: 'checkbox', checked: isTicked }),
  );
  const lines = listed.map(({ number, source, effect }, index) => {
    const words = element('span', '', `Cell ${number} `, element('code', '', firstLine(source)));
    if (effect) {
      words.append(element('div', 'gp-bar gp-warn', effect));
    }
    const line = element('label', '', ticks[index], words);
    line.style.cssText = 'display: flex; align-items: baseline; gap: 6px; margin: 3px 0';
    return line;
  });
  const title = 'Which cells should run? Some may repeat what they did outside the kernel.';
  const question = element('div', 'gp-part', element('strong', '', title), ...lines);
  Object.assign(question, { role: 'group', ariaLabel: title });
  return new Promise((resolve) => {
    const answer = (chosen: CellToRun[]) => {
      question.remove();
      resolve(chosen);
    };
    const go = button('gp-action gp-main-action', 'Run ticked cells', () =>
      answer(listed.filter((_, index) => ticks[index].checked)),
    );
    const cancel = button('gp-action', 'Cancel', () => answer([]));
    question.append(row(go, cancel));
    card.append(question);
    go.focus();
  });
}

function summary(listed: CellToRun[], chosen: CellToRun[]): string {
  const named = (verb: string, cells: CellToRun[]) => {
    const numbers = cells.map(({ number }) => number).join(', ');
    return numbers && `${verb} ${cells.length > 1 ? 'cells' : 'cell'} ${numbers}.`;
  };
  const left = listed.filter((each) => !chosen.includes(each));
  return `${named('Started', chosen)} ${named('Left out', left)}`.trim();
}

function firstLine(source: string): string {
  const [line, ...more] = source.trim().split('\n');
  return line.slice(0, SHOWN_CHARS) + (more.length || line.length > SHOWN_CHARS ? ' …' : '');
}

async function showMerge(
  place: HTMLElement,
  { was, text, kind }: CellEdit,
  languages: IEditorLanguageRegistry,
): Promise<void> {
  const { unifiedMergeView } = await import('@codemirror/merge');
  const language = await languages.getLanguage(kind === 'code' ? 'python' : 'markdown');
  const merge = unifiedMergeView({
    original: was,
    mergeControls: false, // a cell is accepted whole
    collapseUnchanged: { margin: 3, minSize: 4 },
  });
  const { dom } = new EditorView({
    doc: text,
    extensions: [
      EditorState.readOnly.of(true),
      EditorView.editable.of(false),
      EditorView.contentAttributes.of({ 'aria-label': 'The proposed cell' }),
      EditorView.lineWrapping,
      lineNumbers(),
      jupyterTheme,
      language?.support ?? [],
      was ? merge : [],
    ],
  });
  place.replaceChildren(dom);
}

function row(...children: HTMLElement[]): HTMLElement {
  return element('div', 'gp-actions', ...children);
}

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
