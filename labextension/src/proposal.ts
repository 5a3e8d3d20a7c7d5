/** The card of proposed changes: a merge view of each, with Accept and Reject. */

import { EditorState } from '@codemirror/state';
import { EditorView, lineNumbers } from '@codemirror/view';
import { type IEditorLanguageRegistry, jupyterTheme } from '@jupyterlab/codemirror';

import { button } from './button';
import { reveal } from './cells';
import { Edits, type EditState } from './edits';
import type { KernelLink } from './link';
import type { CellEdit } from './protocol';

const STATES: Record<EditState, string> = {
  open: '',
  unfit: '', // the card says why
  accepted: 'Accepted. Undo takes it back.',
  rejected: 'Rejected.',
  changed: 'That cell has changed since, so it is left as it is.',
  gone: 'That cell is gone.',
};

/** The kernel sends `<gp-edits>` with plain differences, which are all that other front ends show. */
export function drawProposals(
  linkAround: (node: Node) => KernelLink | undefined,
  languages: IEditorLanguageRegistry,
): void {
  class ProposalCard extends HTMLElement {
    private draw: (() => void) | null = null;
    private link: KernelLink | undefined;

    connectedCallback(): void {
      this.link = linkAround(this);
      const host = this.link?.panel.content.widgets.find(({ node }) => node.contains(this));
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

/** Returns the function that brings them up to date. */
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
  const run = button('gp-action gp-main-action', '', () => {
    run.disabled = true;
    void edits.acceptAndRun().finally(() => (run.disabled = false));
  });
  run.title = 'Run the changed cells, and the later cells that depend on them';
  card.append(row(run));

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
  const element = Object.assign(document.createElement('div'), { className: 'gp-actions' });
  element.append(...children);
  return element;
}
