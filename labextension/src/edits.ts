/** Changes to cells that the agent has proposed: what has become of each, and carrying them out. */

import { type Cell, MarkdownCell } from '@jupyterlab/cells';
import { NotebookActions } from '@jupyterlab/notebook';

import type { KernelLink } from './link';
import { CELLS_TO_RUN_MODULE, type CellEdit, evaluate, type Proposal } from './protocol';

export type EditState = 'open' | 'accepted' | 'rejected' | 'changed' | 'gone' | 'unfit';

export interface CellToRun {
  id: string;
  number: number;
  source: string;
  /** What it may do outside the kernel. Empty if it does nothing there. */
  effect: string;
  isTicked: boolean;
}

/** A cell that the kernel says to run. The kernel of an earlier release gives only its id. */
type Chosen = string | Pick<CellToRun, 'id' | 'effect' | 'isTicked'>;

const REJECTED = 'goalplan_rejected';
const NOT_CHECKED = 'What it does outside the kernel is not checked';

/** One proposal's edits. Each state is read from the notebook, so an undo or a reload keeps it true. */
export class Edits {
  constructor(
    private readonly link: KernelLink,
    private readonly host: Cell,
    readonly proposal: Proposal,
  ) {}

  state(edit: CellEdit): EditState {
    const cell = this.target(edit);
    if (cell && (edit.after !== null || reads(cell, edit.text))) {
      return 'accepted';
    }
    if (this.rejected.includes(this.key(edit))) {
      return 'rejected';
    }
    if (edit.problem) {
      return 'unfit';
    }
    if (edit.after !== null) {
      return 'open';
    }
    return !cell ? 'gone' : reads(cell, edit.was) ? 'open' : 'changed';
  }

  accept(edit: CellEdit): void {
    if (this.state(edit) !== 'open') {
      return;
    }
    const notebook = this.link.panel.context.model.sharedModel;
    const cell = this.target(edit)?.model.sharedModel;
    // So that one undo takes back this edit, and nothing that was typed just before or after it.
    const { undoManager } = (cell ?? notebook) as { undoManager?: { stopCapturing(): void } };
    undoManager?.stopCapturing();
    if (cell) {
      cell.setSource(edit.text);
    } else {
      const metadata = edit.kind === 'code' ? { trusted: true } : {};
      const inserted = { id: edit.cell, cell_type: edit.kind, source: edit.text, metadata };
      notebook.insertCell(this.placeOf(edit), inserted);
    }
    undoManager?.stopCapturing();
    this.link.sendDecision(edit.cell, true);
  }

  reject(edit: CellEdit): void {
    const ours = this.rejected.filter((key) => key.startsWith(this.proposal.id));
    this.host.model.setMetadata(REJECTED, [...ours, this.key(edit)]);
    this.link.sendDecision(edit.cell, false);
  }

  /** Accept the rest. Return the changed cells, the failed one, and those that depend on them. */
  async acceptAll(): Promise<CellToRun[]> {
    const { kernel } = this.link;
    this.proposal.edits.forEach((edit) => this.accept(edit));
    const was = new Map<Cell | undefined, string>();
    for (const edit of this.proposal.edits.filter((each) => this.state(each) === 'accepted')) {
      was.set(this.target(edit), edit.was);
    }
    const failed = this.cellWithId(this.proposal.failed);
    if (failed && !was.has(failed)) {
      was.set(failed, '');
    }
    const cells = this.cells
      .filter((cell) => cell.model.type === 'code' && (cell !== this.host || was.has(cell)))
      .map((cell) => ({
        id: cell.model.id,
        source: sourceOf(cell),
        was: was.get(cell),
        explain: true,
      }));
    const chosen =
      kernel && (await evaluate<Chosen[]>(kernel, CELLS_TO_RUN_MODULE, JSON.stringify(cells)));
    return this.cells.flatMap((cell, index) => {
      const { id } = cell.model;
      const plain = { id, number: index + 1, source: sourceOf(cell), effect: '', isTicked: true };
      if (!chosen || cell instanceof MarkdownCell) {
        return was.has(cell) ? [plain] : [];
      }
      if (chosen.includes(id)) {
        return [{ ...plain, effect: NOT_CHECKED, isTicked: was.has(cell) }];
      }
      const found = chosen.find((each) => typeof each !== 'string' && each.id === id);
      return typeof found === 'object' ? [{ ...plain, ...found }] : [];
    });
  }

  /** Run the listed cells, except any that was changed or deleted since. */
  async run(listed: CellToRun[]): Promise<void> {
    const { panel } = this.link;
    const isListed = (cell: Cell) =>
      listed.some(({ id, source }) => id === cell.model.id && reads(cell, source));
    await NotebookActions.runCells(
      panel.content,
      this.cells.filter(isListed),
      panel.sessionContext,
    );
  }

  /** Find the cell that an edit is for: by its id, or by its text if the kernel knew no id. */
  target({ cell: id, was, text, after }: CellEdit): Cell | undefined {
    const byText = (wanted: string) => this.cells.findLast((cell) => reads(cell, wanted));
    return this.cellWithId(id) ?? (after === null ? (byText(was) ?? byText(text)) : undefined);
  }

  /** Return a new cell's index: below the cell that it follows, and any proposed there before it. */
  private placeOf(edit: CellEdit): number {
    const { edits } = this.proposal;
    const earlier = edits.slice(0, edits.indexOf(edit)).filter((each) => each.after !== null);
    const ids = [edit.after, ...earlier.filter((e) => e.number === edit.number).map((e) => e.cell)];
    const last = this.cells.findLastIndex(({ model }) => ids.includes(model.id));
    return (last < 0 && edit.after ? this.cells.indexOf(this.host) : last) + 1;
  }

  private cellWithId(id: string): Cell | undefined {
    return this.cells.find(({ model }) => model.id === id);
  }

  private key(edit: CellEdit): string {
    return `${this.proposal.id} ${edit.cell}`;
  }

  private get cells(): readonly Cell[] {
    return this.link.panel.content.widgets;
  }

  private get rejected(): string[] {
    return this.host.model.getMetadata(REJECTED) ?? [];
  }
}

function sourceOf(cell: Cell): string {
  return cell.model.sharedModel.getSource();
}

function reads(cell: Cell, text: string): boolean {
  return sourceOf(cell).trim() === text.trim();
}
