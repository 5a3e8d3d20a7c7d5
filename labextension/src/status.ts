/** The status bar item: the plan, the goal, the cache share, and Stop. */

import { Signal } from '@lumino/signaling';
import { Widget } from '@lumino/widgets';

import { button } from './buttons';
import type { Status } from './protocol';

/** List what the item says: each fact in a few words, and at length for the tooltip. */
function facts({ running, waiting, plan, goal, cacheShare }: Status): [string, string][] {
  const found: [string, string][] = [];
  if ((running === 'ask' || running === 'fix') && !waiting) {
    found.push(['Answering', 'The model is working on your question']);
  }
  if (running === 'plan') {
    found.push(['Planning', 'The model is writing a plan']);
  } else if (plan !== null) {
    found.push([
      running !== 'go' ? 'Plan pending' : waiting ? 'Plan' : 'Plan running',
      `Plan: ${plan}`,
    ]);
  }
  if (goal) {
    const turn = goal.turn ? `, turn ${goal.turn}/${goal.turns}` : '';
    found.push([
      `Goal${waiting && goal.status === 'active' ? '' : ` ${goal.status}`}${turn}`,
      `Goal: ${goal.intent}`,
    ]);
  }
  if (goal?.bytes) {
    const size = [goal.bytes, goal.maxBytes].map((bytes) => bytes.toLocaleString('en-US'));
    found.push([`${size.join(' / ')} bytes`, `Last continuation: ${size[0]} bytes`]);
  }
  if (cacheShare !== null) {
    const share = `${Math.round(cacheShare * 100)}%`;
    found.push([`${share} cached`, `${share} of this kernel's prompt tokens came from the cache`]);
  }
  return found;
}

export class StatusItem extends Widget {
  readonly changed = new Signal<this, void>(this);

  private readonly words = document.createElement('span');
  private readonly question: HTMLButtonElement;
  private readonly stop: HTMLButtonElement;

  constructor(execute: (command: string) => void) {
    super();
    this.question = button('', 'Agent waiting for you', () => execute('goalplan:question'));
    this.question.title = 'Scroll to its question';
    this.stop = button('', 'Stop', () => execute('goalplan:stop'));
    this.stop.title = 'Stop the agent';
    this.addClass('gp-status');
  }

  display(status: Status | null): void {
    const shown = status ? facts(status) : [];
    this.words.textContent = shown.map(([brief]) => brief).join(' · ');
    this.words.title = shown.map(([, full]) => full).join('\n');
    const parts = [status?.waiting && this.question, this.words, status?.running && this.stop];
    const wanted = parts.filter((part) => part instanceof HTMLElement);
    // Not replaced at each step, or a click on Stop could fall between two of them.
    if (wanted.length !== this.node.children.length || !wanted.every((part) => part.isConnected)) {
      this.node.replaceChildren(...wanted);
    }
    this.changed.emit();
  }
}
