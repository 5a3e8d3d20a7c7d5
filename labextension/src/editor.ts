/** What we add to a cell's editor: a kept part folded to one line, and no syntax colours on prose. */

import {
  EditorState,
  type Extension,
  RangeSetBuilder,
  StateEffect,
  StateField,
} from '@codemirror/state';
import { Decoration, EditorView, WidgetType } from '@codemirror/view';

import { button } from './buttons';
import { type KeptOutline, readKept } from './kept';

interface Fold {
  kept: KeptOutline | null;
  open: boolean;
}

const ENDINGS: Record<string, string> = {
  unfinished: 'not finished',
  continued: 'part of the work',
  undone: 'last run undone',
};

const toggle = StateEffect.define<null>();

const fold = StateField.define<Fold>({
  create: (state) => ({ kept: read(state), open: false }),
  update({ kept, open }, change) {
    const now = change.docChanged ? read(change.state) : kept;
    const { from, empty } = change.newSelection.main;
    // The fold opens for typing, deleting or a search match inside it.
    const byUser = ['input', 'delete', 'select'].some((event) => change.isUserEvent(event));
    const entered = !!now && from >= now.start && (byUser || !empty);
    const repaired = byUser && !kept;
    const toggled = change.effects.some((effect) => effect.is(toggle));
    return { kept: now, open: !!now && (toggled ? !open : open || entered || repaired) };
  },
});

/** The line that stands for a kept part, with its buttons. */
class Summary extends WidgetType {
  constructor(
    readonly words: string,
    readonly open: boolean,
  ) {
    super();
  }

  eq(other: Summary): boolean {
    return other.words === this.words && other.open === this.open;
  }

  toDOM(view: EditorView): HTMLElement {
    const line = Object.assign(document.createElement('div'), { className: 'gp-fold' });
    const opener = button('gp-fold-toggle', `${this.open ? '▾' : '▸'} ${this.words}`);
    opener.setAttribute('aria-expanded', String(this.open));
    opener.addEventListener('click', () => {
      const start = view.state.field(fold).kept?.start ?? 1;
      view.dispatch({ effects: toggle.of(null), selection: { anchor: start - 1 } });
      view.focus(); // this button is drawn anew, and the focus would go with it
    });
    const again = button('gp-action gp-ask-again', 'Ask again');
    again.title = 'Have the model do this anew, as --fresh does';
    const actions = Object.assign(document.createElement('div'), { className: 'gp-fold-actions' });
    actions.append(again, button('gp-keep gp-keep-in-fold', 'Keep as cells'));
    line.append(opener, actions);
    // JupyterLab would take these buttons for the editor: it would enter edit mode, where Tab
    // completes or indents and so never leaves the cell.
    line.addEventListener('focusin', (event) => event.stopPropagation());
    line.addEventListener('keydown', (event) => {
      if (['Tab', 'Enter', ' '].includes(event.key) && !event.ctrlKey && !event.metaKey) {
        event.stopPropagation();
      }
    });
    return line;
  }
}

const decorations = EditorView.decorations.compute([fold], (state) => {
  const { kept, open } = state.field(fold);
  if (!kept) {
    return Decoration.none;
  }
  const spec = { widget: new Summary(summary(kept), open), block: true };
  return Decoration.set(
    open
      ? Decoration.widget({ ...spec, side: -1 }).range(kept.start)
      : Decoration.replace(spec).range(kept.start, state.doc.length),
  );
});

/** A click on or below a closed fold puts the cursor at the end of the user's words. */
const clicksSkipTheFold = EditorState.transactionFilter.of((change) => {
  const { kept, open } = change.startState.field(fold);
  const { head, empty } = change.newSelection.main;
  const isInside = kept && !open && empty && head >= kept.start;
  return isInside && change.isUserEvent('select.pointer')
    ? { selection: { anchor: kept.start - 1 } }
    : change;
});

const editorClass = EditorView.editorAttributes.compute([fold], (state) => ({
  class: state.field(fold).kept ? 'gp-has-kept' : '',
}));

/** Folds a kept part to one line, so that the cell shows only the user's words. */
export const foldKeptParts: Extension = [fold, decorations, clicksSkipTheFold, editorClass];

function read({ doc }: EditorState): KeptOutline | null {
  return /%|goalplan:/.test(doc.sliceString(0, 80)) ? readKept(doc.toString()) : null;
}

function summary({ magic, codeLines, queries, ending, warnings, planIds }: KeptOutline): string {
  if (magic === 'plan' && planIds.length) {
    const fate = ending === 'rejected' ? 'you rejected' : 'comes back with no request';
    return `Kept: the plan, which ${fate}`;
  }
  if (magic === 'plan' && ending === 'continued') {
    return 'Kept: the question, which a later cell answers';
  }
  if (['plan', 'ask'].includes(magic) && !codeLines && !queries && ending === 'finished') {
    return 'Kept: the answer, which comes back with no request';
  }
  const work = [
    (codeLines || !queries) && `${counted(codeLines, 'line')} of code`,
    queries && counted(queries, 'query', 'queries'),
  ];
  const facts = [
    `Kept: ${work.filter(Boolean).join(' and ')}, run in place of the model`,
    ENDINGS[ending],
    warnings && counted(warnings, 'warning'),
  ];
  return facts.filter(Boolean).join(' · ');
}

function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
}

const MAGIC = /^\s*(%%?)(plan|go|goal|ask|fix)(?!\S)/;
const DIRECTIVE = /^[ \t]*#[ \t]*goalplan:\s*([a-z]*)/;
const CODE =
  /^(?:(?:[-*]\s+)?assert\b|import \w|from \S+ import |(?:for|with|if|def|while) .*:\s*$|[\w., ]+ = |[\w.]+\(|[)\]}])/;

const prose = Decoration.line({ class: 'gp-prose' });

/** Turns off Python's syntax colours on the lines of a magic that are prose. */
export const plainProse: Extension = EditorView.decorations.compute(['doc'], ({ doc }) => {
  const lines = new RangeSetBuilder<Decoration>();
  let [magic, section, inCode, isFirst] = ['', 'words', false, true];
  for (let number = 1; number <= doc.lines; number++) {
    const { text, from } = doc.line(number);
    const own = magic ? null : MAGIC.exec(text);
    magic ||= isFirst && own?.[1] === '%%' ? own[2] : '';
    isFirst &&= !text.trim();
    section = DIRECTIVE.exec(text)?.[1] ?? section;
    inCode = CODE.test(text) || (inCode && /^\s/.test(text));
    const hasChecks = section === 'plan' || magic === 'goal';
    const isWords = magic && (section === 'words' || (section === 'plan' && magic === 'plan'));
    if (own || (isWords && !(hasChecks && inCode) && !DIRECTIVE.test(text))) {
      lines.add(from, from, prose);
    }
  }
  return lines.finish();
});
