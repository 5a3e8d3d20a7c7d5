/** Turns off Python's syntax colours on the lines of a magic that are prose. */

import { type Extension, RangeSetBuilder } from '@codemirror/state';
import { Decoration, EditorView } from '@codemirror/view';

const MAGIC = /^\s*(%%?)(plan|go|goal|ask|fix)(?!\S)/;
const DIRECTIVE = /^[ \t]*#[ \t]*goalplan:\s*([a-z]*)/;
const CODE =
  /^(?:(?:[-*]\s+)?assert\b|import \w|from \S+ import |(?:for|with|if|def|while) .*:\s*$|[\w., ]+ = |[\w.]+\(|[)\]}])/;

const prose = Decoration.line({ class: 'gp-prose' });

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
