/**
 * Drawing a magic's outputs where JupyterLab does not: after a reload, in a second tab, or in a
 * cell that was cleared, moved, pasted or un-deleted.
 */

import type { CodeCell } from '@jupyterlab/cells';
import type { IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { KernelMessage } from '@jupyterlab/services';
import { JSONExt } from '@lumino/coreutils';

import { findCell } from './cells';
import { hasMagic, readKept } from './kept';
import { outlineOf } from './outline';
import { slotIds } from './outputs';
import { viewsOf, writesFor } from './pages';
import type { Outputs } from './protocol';
import type { CellWriter } from './writes';

const APPENDED = ['display_data', 'stream', 'error'];

/** An execute request that ran one of our magics. */
interface Followed {
  cell: string;
  page: string;
  running: boolean;
  count: number | null;
}

function idOf(output: IOutput): unknown {
  return (output.metadata as { goalplan?: string } | undefined)?.goalplan;
}

export class OutputFollower {
  private readonly byRequest = new Map<string, Followed>();

  constructor(
    private readonly panel: NotebookPanel,
    private readonly writer: CellWriter,
    private readonly isOnlyNotebook: () => boolean,
  ) {}

  forget(): void {
    for (const followed of [...this.byRequest.values()].filter(({ running }) => running)) {
      this.showState({ ...followed, running: false, count: null });
    }
    this.byRequest.clear();
  }

  /** Bring one cell up to the kernel's record. The page may be behind it, or lack the cell. */
  catchUp(record: Outputs, isAskedFor: boolean): void {
    const { cell: id, page, running, count } = record;
    this.follow(record.request, { cell: id, page, running, count });
    if (!writesFor(this.panel, page) || (page === this.page && !isAskedFor)) {
      return;
    }
    const outline = outlineOf(this.panel);
    // With no outline, nothing tells a lost cell from a deleted one.
    const mayInsert = running || (record.hasButtons && !outline.isKnown);
    const cell = findCell(this.panel, id) ?? (mayInsert ? this.insert(record) : undefined);
    if (!cell) {
      return;
    }
    const [text, isRestored] = [cell.model.sharedModel, outline.restored.delete(id)];
    const [shown, wanted] = [slotIds(cell), record.outputs.map(idOf)];
    const last = shown.findLastIndex((each) => each && wanted.includes(each));
    if (last < 0) {
      // Another tab has just run it, and it holds no edit that was made in this one.
      const isOld = !isAskedFor && (outline.isSaved(text) || this.writer.wrote(id, text.source));
      if (isOld) {
        this.writer.put(cell, record.source);
      } else if (!(isRestored || running || (record.hasButtons && hasMagic(text.source)))) {
        return; // cleared, or run again since
      }
    }
    const isRedrawn = record.outputs.filter((output) => this.redraw(cell, output)).length > 0;
    const isBehind = last < 0 || running || wanted.some((each) => each && !shown.includes(each));
    // A cell that shows all that has happened holds the text that the user wants in it.
    if (isBehind || isRedrawn) {
      this.restoreText(cell, record, isBehind);
    }
    if (isBehind) {
      const kept = cell.model.outputs.toJSON().slice(0, last + 1);
      const rest = record.outputs.slice(last < 0 ? 0 : wanted.indexOf(shown[last]) + 1);
      // Not `remove`, after which JupyterLab would join new text to the stream that is gone.
      cell.model.outputs.clear();
      [...kept, ...rest].forEach((output) => cell.model.outputs.add(output));
    }
    cell.model.trusted ||= last < 0; // all of it then comes from this kernel
    this.showState(record);
  }

  /** Draw an output message that JupyterLab will not. */
  read({ header, parent_header: parent, content }: KernelMessage.IMessage): void {
    const { transient, ...fields } = content as { transient?: { cell?: string; page?: string } };
    const [request, kind] = [(parent as KernelMessage.IHeader).msg_id, header.msg_type];
    const { cell: id, page = '' } = transient ?? {};
    if (kind === 'update_display_data') {
      const cell = id && writesFor(this.panel, page) && findCell(this.panel, id);
      if (cell) {
        this.redraw(cell, { ...fields, output_type: 'display_data' } as IOutput);
      }
      return;
    }
    if (id && page === this.page && !this.byRequest.has(request)) {
      this.follow(request, { cell: id, page, running: false, count: null });
    }
    const followed = this.byRequest.get(request);
    if (followed && APPENDED.includes(kind)) {
      this.cellToDraw(followed)?.model.outputs.add({ ...fields, output_type: kind } as IOutput);
    } else if (followed?.running && (content as IdleOrBusy).execution_state === 'idle') {
      followed.running = false;
      this.showState(followed);
    }
  }

  private get page(): string | undefined {
    return this.panel.sessionContext.session?.kernel?.clientId;
  }

  /** Follow a request, in place of its cell's earlier one. */
  private follow(request: string, followed: Followed): void {
    for (const [earlier, { cell }] of this.byRequest) {
      if (cell === followed.cell) {
        this.byRequest.delete(earlier);
      }
    }
    this.byRequest.set(request, followed);
  }

  /** Return the cell if we must draw it. JupyterLab does while the sending cell is there. */
  private cellToDraw({ cell: id, page }: Followed): CodeCell | undefined {
    // A restart disposes of the request, and then interrupts the run, which still has its say.
    const isOpen = (view: NotebookPanel) =>
      findCell(view, id)?.outputArea.future?.isDisposed === false;
    const isDrawn = page === this.page && viewsOf(this.panel).some(isOpen);
    return !isDrawn && writesFor(this.panel, page) ? findCell(this.panel, id) : undefined;
  }

  /** Replace an earlier state of this output, and return whether the cell showed one. */
  private redraw(cell: CodeCell, output: IOutput): boolean {
    const index = idOf(output) ? slotIds(cell).indexOf(idOf(output)) : -1;
    const { outputs } = cell.model;
    const isOld = index >= 0 && !JSONExt.deepEqual(outputs.get(index).data, output.data ?? {});
    if (isOld) {
      outputs.set(index, output);
    }
    return isOld;
  }

  /** Write the kernel's latest text, unless the user may have edited it or deleted the kept part. */
  private restoreText(cell: CodeCell, { source, texts }: Outputs, isBehind: boolean): void {
    const [text, latest] = [cell.model.sharedModel.source, texts.at(-1)];
    if (latest && (texts.includes(text) || (text === source && (isBehind || readKept(text))))) {
      this.writer.put(cell, latest);
    }
  }

  /** Insert a lost cell under those that stood above it, unless it may be another notebook's. */
  private insert({ cell: id, source, below, path }: Outputs): CodeCell | undefined {
    const { context, content } = this.panel;
    const above = content.widgets.findLastIndex(({ model }) => below.includes(model.id));
    if (path ? path === context.path : above >= 0 || this.isOnlyNotebook()) {
      const index = path || above >= 0 ? above + 1 : content.widgets.length;
      const cell = { cell_type: 'code', id, source, metadata: { trusted: true } };
      context.model.sharedModel.insertCell(index, cell);
    }
    return findCell(this.panel, id);
  }

  private showState(followed: Followed): void {
    const model = this.cellToDraw(followed)?.model;
    if (model) {
      model.executionCount = followed.running ? null : followed.count;
      model.executionState = followed.running ? 'running' : 'idle';
    }
  }
}

type IdleOrBusy = Partial<KernelMessage.IStatusMsg['content']>;
