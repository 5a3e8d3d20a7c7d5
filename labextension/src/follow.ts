/** Drawing a magic's outputs on a page that did not run it: after a reload, or in a second tab. */

import { CodeCell } from '@jupyterlab/cells';
import type { IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { KernelMessage } from '@jupyterlab/services';

import { findCell } from './cells';
import { writesFor } from './pages';
import type { Outputs } from './protocol';

const APPENDED = ['display_data', 'stream', 'error'];

function idOf(output: IOutput): unknown {
  return (output.metadata as { goalplan?: string } | undefined)?.goalplan;
}

function ids(cell: CodeCell): unknown[] {
  const { outputs } = cell.model;
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index).metadata.goalplan);
}

/** If a cell has all its outputs and no kept part, the user may have deleted that part. */
function restoreText(cell: CodeCell, { source, texts }: Outputs, isBehind: boolean): void {
  const [text, latest] = [cell.model.sharedModel.getSource(), texts.at(-1)];
  if (latest && text !== latest && (texts.includes(text) || (isBehind && text === source))) {
    cell.model.sharedModel.setSource(latest);
  }
}

export class OutputFollower {
  private readonly byRequest = new Map<string, Outputs>();

  /** Cells that this page ran and then cleared. JupyterLab no longer redraws their outputs. */
  readonly cleared = new Set<string>();

  constructor(
    private readonly panel: NotebookPanel,
    private readonly isOnlyNotebook: () => boolean,
  ) {}

  forget(): void {
    for (const { cell } of [...this.byRequest.values()].filter(({ running }) => running)) {
      this.setRunning(cell, false);
    }
    this.byRequest.clear();
    this.cleared.clear();
  }

  /** The kernel's record of one cell. The saved notebook may be behind it, or lack the cell. */
  catchUp(record: Outputs): void {
    const isOpen = record.running || record.hasButtons;
    for (const [request, { cell }] of this.byRequest) {
      if (cell === record.cell) {
        this.byRequest.delete(request);
      }
    }
    this.byRequest.set(record.request, record);
    const cell =
      (this.drawsFor(record.page) || this.cleared.has(record.cell)) &&
      (findCell(this.panel, record.cell) ?? (isOpen ? this.insert(record) : undefined));
    if (!cell) {
      return;
    }
    const [saved, wanted] = [ids(cell), record.outputs.map(idOf)];
    const last = saved.findLastIndex((id) => id && wanted.includes(id));
    if (last < 0 && !isOpen) {
      return; // cleared, or run again since
    }
    record.outputs.forEach((output) => this.redraw(cell, output));
    const isBehind = record.running || wanted.some((id) => id && !saved.includes(id));
    restoreText(cell, record, isBehind);
    if (isBehind) {
      const kept = cell.model.outputs.toJSON().slice(0, last + 1);
      const rest = record.outputs.slice(last < 0 ? 0 : wanted.indexOf(saved[last]) + 1);
      // Not `remove`, after which JupyterLab would join new text to the stream that is gone.
      cell.model.outputs.clear();
      [...kept, ...rest].forEach((output) => cell.model.outputs.add(output));
    }
    cell.model.trusted ||= last < 0; // all of it then comes from this kernel
    if (this.drawsFor(record.page)) {
      this.setRunning(record.cell, record.running, record.count);
    }
  }

  read({ header, parent_header: parent, content }: KernelMessage.IMessage): void {
    const { transient, ...fields } = content as { transient?: { cell?: string; page?: string } };
    const record = this.byRequest.get((parent as KernelMessage.IHeader).msg_id);
    if (header.msg_type === 'update_display_data' && transient?.cell) {
      const draws = this.drawsFor(transient.page ?? '') || this.cleared.has(transient.cell);
      const cell = draws && findCell(this.panel, transient.cell);
      if (cell) {
        this.redraw(cell, { ...fields, output_type: 'display_data' } as IOutput);
      }
    } else if (record && this.drawsFor(record.page)) {
      if (APPENDED.includes(header.msg_type)) {
        const output = { ...fields, output_type: header.msg_type } as IOutput;
        findCell(this.panel, record.cell)?.model.outputs.add(output);
      } else if ('execution_state' in content && content.execution_state === 'idle') {
        record.running = false;
        this.setRunning(record.cell, false, record.count);
      }
    }
  }

  /** JupyterLab itself draws for the page that ran the cell. */
  private drawsFor(page: string): boolean {
    const kernel = this.panel.sessionContext.session?.kernel;
    return page !== kernel?.clientId && writesFor(this.panel, page);
  }

  private redraw(cell: CodeCell, output: IOutput): void {
    const index = idOf(output) ? ids(cell).indexOf(idOf(output)) : -1;
    const { outputs } = cell.model;
    if (index >= 0 && JSON.stringify(outputs.get(index).data) !== JSON.stringify(output.data)) {
      outputs.set(index, output);
    }
  }

  /** Below a cell that this kernel has run. Else at the end, unless it may be another notebook's. */
  private insert({ cell: id, source, below }: Outputs): CodeCell | undefined {
    const cells = this.panel.content.widgets;
    const known = cells.findLastIndex(({ model }) => below.includes(model.id));
    const index = known < 0 && this.isOnlyNotebook() ? cells.length - 1 : known;
    if (index >= 0) {
      const cell = { cell_type: 'code', id, source, metadata: { trusted: true } };
      this.panel.context.model.sharedModel.insertCell(index + 1, cell);
    }
    return findCell(this.panel, id);
  }

  private setRunning(id: string, running: boolean, count: number | null = null): void {
    const model = findCell(this.panel, id)?.model;
    if (model) {
      model.executionCount = running ? null : count;
      model.executionState = running ? 'running' : 'idle';
    }
  }
}
