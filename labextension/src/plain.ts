/** A kept part as plain cells: the same that goalplan_magics/keep/plain_cells.py makes. */

import type { ICell, ICodeCell, IOutput } from '@jupyterlab/nbformat';

import { readGoal } from './goal';
import { type KeptCell, type Section, textsOf } from './kept';
import { escapeLine, escapeMarkdown, fenced, paragraphs } from './markdown';
import { isOurs, WIDGET_VIEW } from './outputs';

export function plainCells(kept: KeptCell, outputs: IOutput[]): ICell[] {
  if (kept.magic === '%%plan') {
    return heading(kept.prose, textsOf(kept, 'plan', 'answer').join(''));
  }
  // The kernel spells out any checks that are more than one assert each.
  const spelt = textsOf(kept, 'plain');
  const inChecks = new Set(spelt.flatMap((check) => check.split('\n').map((line) => line.trim())));
  const lines = kept.magic === '%%goal' ? kept.prose.split('\n') : [];
  const typed = readGoal(lines.filter((line) => !inChecks.has(line.trim())).join('\n'));
  const task = kept.magic === '%%ask' ? kept.prose : typed.intent || textsOf(kept, 'task').join('');
  const criteria = new Set([...typed.criteria, ...textsOf(kept, 'criterion')]);
  const checks = new Set(spelt.length ? spelt : [...typed.checks, ...textsOf(kept, 'check')]);
  const pieces = kept.sections.flatMap(pieceCells);
  placeOutputs(pieces.filter((cell) => cell.cell_type === 'code') as ICodeCell[], outputs);
  return [
    ...heading(task, kept.magic === '%%go' ? kept.prose.trim() : '', [...criteria]),
    ...pieces,
    ...(checks.size && kept.ending !== 'continued' ? checkCells(task, [...checks], kept) : []),
    ...textsOf(kept, 'caveat').map((each) => markdown(`**Caveat: ${escapeLine(each, 392)}**`)),
    ...textsOf(kept, 'answer').map((answer) => markdown(escapeMarkdown(answer))),
  ];
}

function heading(task: string, plan: string, criteria: string[] = []): ICell[] {
  const [title, ...rest] = task.trim().split('\n');
  const parts = [rest.join('\n'), plan, criteria.map((each) => `- ${each}`).join('\n')];
  const text = paragraphs(title && `## ${escapeLine(title)}`, ...parts.map(escapeMarkdown));
  return text ? [markdown(text)] : [];
}

function pieceCells({ kind, argument, text }: Section): ICell[] {
  if (kind === 'warning' && text) {
    const [words, ...rest] = text.split('\n');
    const quoted = rest.length ? fenced(rest.join('\n')) : '';
    return [markdown(paragraphs(`**${escapeLine(words, 400)}**`, quoted))];
  }
  if (!text || (kind !== 'code' && kind !== 'step')) {
    return [];
  }
  const step = kind === 'step' && argument;
  return [...(step ? [markdown(`### Step ${escapeLine(step, 400)}`)] : []), code(text)];
}

/** Only checks that passed become code: the others would stop the notebook. */
function checkCells(task: string, checks: string[], { ending }: KeptCell): ICell[] {
  const title = task ? `### Checks: ${escapeLine(task, 80)}` : '### Checks';
  const open = `**These had not passed when the run ended:**\n\n${fenced(checks.join('\n'))}`;
  return ending === 'finished'
    ? [markdown(title), ...checks.map(code)]
    : [markdown(paragraphs(title, open))];
}

/** A run shows each piece above its outputs. Where none is shown, they go to the last cell. */
function placeOutputs(cells: ICodeCell[], outputs: IOutput[]): void {
  let [target, next] = [cells.at(-1), 0];
  for (const output of outputs) {
    const data = (output.data ?? {}) as Record<string, unknown>;
    const shown = String(data['text/plain']);
    if (!isOurs(data)) {
      const kept = Object.entries(data).filter(([kind]) => kind !== WIDGET_VIEW);
      const saved = output.data ? { ...output, data: Object.fromEntries(kept) } : output;
      target?.outputs.push(...(output.output_type === 'error' ? [] : [saved as IOutput]));
    } else if (String(data['text/html']).includes('class="gp-piece"')) {
      cells.at(-1)?.outputs.push(output); // folded pieces, whose outputs are nowhere else
    } else if (shown.startsWith('>>> ')) {
      const proposed = shown.replace(/^(?:>>>|\.\.\.) ?/gm, '').trim();
      const index = cells.findIndex(
        ({ source }, index) => index >= next && proposed.startsWith(String(source).trim()),
      );
      target = cells[index];
      next = Math.max(next, index);
    }
  }
}

function markdown(source: string): ICell {
  return { cell_type: 'markdown', metadata: {}, source };
}

/** Not trusted, so that a script in an output does not run again. */
function code(source: string): ICell {
  const metadata = { trusted: false };
  return { cell_type: 'code', metadata, source, outputs: [], execution_count: null };
}
