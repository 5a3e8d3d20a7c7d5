/** Writing a kept part into its cell, but never over an edit. */

import { Notification } from '@jupyterlab/apputils';
import type { CodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';

import { findCell } from './cells';
import { readKept } from './kept';
import type { Write } from './protocol';

const EDITED =
  'You edited a cell while it ran, so it is left as it is. Run it again to keep its work.';

export class CellWriter {
  private readonly running = new Map<string, { cell: string; code: string }>();
  private refused = '';

  constructor(private readonly panel: NotebookPanel) {}

  /** Whether the cell now reads `text`. */
  write({ cell: id, text, was }: Write): boolean {
    const cell = findCell(this.panel, id);
    if (!cell) {
      return false;
    }
    const model = cell.model as CodeCellModel;
    const source = model.sharedModel.getSource();
    if (source !== text && !was.includes(source)) {
      if (text !== this.refused) {
        Notification.warning(EDITED, { autoClose: 10000 });
      }
      this.refused = text;
      return false;
    }
    if (source !== text) {
      model.sharedModel.setSource(text);
      model.isDirty = false; // the new text is what ran
    }
    return true;
  }

  /** JupyterLab would apply the kernel's payload over any edit, so we take it and write it. */
  takeOverPayload(_: unknown, { msg: message, direction }: Kernel.IAnyMessageArgs): void {
    if (direction === 'send' && message.header.msg_type === 'execute_request') {
      const { code } = (message as KernelMessage.IExecuteRequestMsg).content;
      this.running.set(message.header.msg_id, { cell: String(message.metadata.cellId), code });
    } else if (KernelMessage.isExecuteReplyMsg(message)) {
      const request = this.running.get(message.parent_header.msg_id);
      this.running.delete(message.parent_header.msg_id);
      if (request && message.content.status === 'ok') {
        message.content.payload = message.content.payload?.filter(({ text, replace }) => {
          const isOurs = replace && typeof text === 'string' && readKept(text);
          if (isOurs) {
            this.write({ cell: request.cell, text, was: [request.code] });
          }
          return !isOurs;
        });
      }
    }
  }
}
