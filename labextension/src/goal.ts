/** A goal's words, read as goalplan_magics/core/goals/body.py reads them. The kernel took them. */

const MARKS = [
  /(?:[-*+–—]|\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)|(?:\d{1,3}|[a-z])\.)(?:\s+|$)/u,
  /(?:[-+–—]|\*(?!.*\*)|\(?(?:\d{1,3}|[a-z])\)|\d{1,3}\.)(?=[\p{L}_`[])/u,
  /(?:[•◦▪‣·●・☐①-⑳]|（?\d{1,3}[、．）])\s*/u,
].map(({ source }) => source);
const BULLET = new RegExp(`^(?:${MARKS.join('|')})(?:\\[[ xX]?\\](?:\\s+|$))?`, 'u');
const ASSERT = /^assert(?![\w'’-])/;
const ASSERT_IN_PROSE = /^assert\s+(?:that|the|whether|every|each|no)\s+(?!(?:i[nsf]|and|or)\b)\w/;
const LAYOUT = /^(?:(?:```|~~~)\w*|[-*_]{3,})$/;
const STRINGS_AND_COMMENTS = /("""|''')(?:\\.|.)*?\1|(["'])(?!\2\2)(?:\\.|[^\n])*?\2|#[^\n]*/gs;

export interface GoalBody {
  intent: string;
  criteria: string[];
  checks: string[];
}

export function readGoal(text: string): GoalBody {
  const lines = text.split('\n');
  const [intent, criteria, checks]: string[][] = [[], [], []];
  let bulletIndent = Infinity; // finite while a wrapped line may still join the last criterion
  for (let index = 0; index < lines.length; index++) {
    const raw = lines[index].replace(/^[\ufeff\u200b]+/, '');
    const [line, indent] = [raw.trim(), raw.length - raw.trimStart().length];
    const content = line.replace(BULLET, '');
    const isBullet = content !== line;
    const wraps = !isBullet && indent > bulletIndent;
    let code = content.replace(/^`+([^`]+)`+$/, '$1');
    if (ASSERT.test(code) && !((isBullet || wraps) && ASSERT_IN_PROSE.test(code))) {
      while (isOpen(code) && index + 1 < lines.length) {
        code += `\n${lines[++index]}`;
      }
      checks.push(code);
    } else if (content && !LAYOUT.test(line)) {
      if (wraps) {
        criteria[criteria.length - 1] += ` ${content}`;
        continue;
      }
      (isBullet ? criteria : intent).push(content);
      bulletIndent = isBullet ? indent : Infinity;
      continue;
    }
    bulletIndent = Infinity;
  }
  return { intent: intent.join('\n'), criteria, checks };
}

/** Whether Python would read on, for a bracket, a long string or a backslash. */
function isOpen(code: string): boolean {
  const bare = code.replace(STRINGS_AND_COMMENTS, '');
  const count = (brackets: RegExp) => bare.match(brackets)?.length ?? 0;
  return count(/[([{]/g) > count(/[)\]}]/g) || /"""|'''|\\$/.test(bare);
}
