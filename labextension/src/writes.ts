/** Writing a kept part into its cell, but never over an edit. */

import { Notification } from '@jupyterlab/apputils';
import type { CodeCell, CodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';

import { findCell } from './cells';
import { hasMagic } from './kept';
import { outlineOf } from './outline';
import type { Write } from './protocol';

const EDITED =
  'You edited a cell while it ran, so it is left as it is. Run it again to keep its work.';

export class CellWriter {
  private readonly running = new Map<string, { cell: string; code: string }>();
  /** By cell, the texts that we have put in it since it last ran here. */
  private readonly written = new Map<string, Set<string>>();
  private refused = '';

  constructor(private readonly panel: NotebookPanel) {}

  /** Tell whether this page has sent a cell to the kernel that has not ended yet. */
  get isRunning(): boolean {
    return this.running.size > 0;
  }

  wrote(id: string, text: string): boolean {
    return !!this.written.get(id)?.has(text);
  }

  /** Set a cell's text to one that the kernel has run or written. */
  put(cell: CodeCell, text: string): void {
    const model = cell.model as CodeCellModel;
    this.written.set(model.id, (this.written.get(model.id) ?? new Set<string>()).add(text));
    if (model.sharedModel.getSource() !== text) {
      model.sharedModel.setSource(text);
      model.isDirty = false;
    }
    outlineOf(this.panel).noteText(model.id, text);
  }

  /** Write a cell unless the user has edited it, and return whether it now reads `text`. */
  write({ cell: id, text, was }: Write): boolean {
    const cell = findCell(this.panel, id);
    if (!cell) {
      return false;
    }
    const source = cell.model.sharedModel.getSource();
    // A copy that was pasted a while ago holds an earlier text of ours.
    if (source !== text && !was.includes(source) && !this.wrote(id, source)) {
      if (text !== this.refused) {
        Notification.warning(EDITED, { autoClose: 10000 });
      }
      this.refused = text;
      return false;
    }
    this.put(cell, text);
    return true;
  }

  /** Take our payload out of an execute reply and write it, as JupyterLab would overwrite an edit. */
  takeOverPayload(_: unknown, { msg: message, direction }: Kernel.IAnyMessageArgs): void {
    if (direction === 'send' && message.header.msg_type === 'execute_request') {
      const { code } = (message as KernelMessage.IExecuteRequestMsg).content;
      const cell = String(message.metadata.cellId);
      this.running.set(message.header.msg_id, { cell, code });
      this.written.delete(cell);
      if (message.metadata.cellId) {
        outlineOf(this.panel).noteText(cell, code);
      }
    } else if (KernelMessage.isExecuteReplyMsg(message)) {
      const request = this.running.get(message.parent_header.msg_id);
      this.running.delete(message.parent_header.msg_id);
      if (request && message.content.status === 'ok') {
        message.content.payload = message.content.payload?.filter(({ text, replace }) => {
          const isOurs =
            replace && typeof text === 'string' && [request.code, text].every(hasMagic);
          if (isOurs) {
            this.write({ cell: request.cell, text, was: [request.code] });
          }
          return !isOurs;
        });
      }
    }
  }
}
