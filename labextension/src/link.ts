import type { NotebookPanel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { runBelow } from './cells';
import { clearDeadWidgets, findOurWidgets } from './outputs';
import { type Message, PROTOCOL, type Request, type Status, TARGET } from './protocol';
import { CellWriter } from './writes';

/**
 * One notebook's line to the magics in its kernel.
 *
 * It reads and writes raw comm messages. A comm object would be lost at a page reload, and only
 * the first of several connections to a kernel may hold one.
 */
export class KernelLink {
  readonly changed = new Signal<this, void>(this);
  status: Status | null = null;
  private commId = '';
  private restarted = false;
  private readonly writer: CellWriter;

  constructor(readonly panel: NotebookPanel) {
    this.writer = new CellWriter(panel);
    const session = panel.sessionContext;
    session.kernelChanged.connect(this.attach, this);
    session.statusChanged.connect(this.followKernel, this);
    session.connectionStatusChanged.connect(this.followConnection, this);
    session.iopubMessage.connect(this.read, this);
    panel.disposed.connect(() => {
      Signal.clearData(this.writer);
      Signal.clearData(this);
    });
    this.attach();
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.panel.sessionContext.session?.kernel ?? null;
  }

  private attach(): void {
    this.forget();
    // With no such target, JupyterLab would close the comm.
    this.kernel?.registerCommTarget(TARGET, () => undefined);
    this.kernel?.anyMessage.connect(this.writer.takeOverPayload, this.writer);
    void this.catchUp();
  }

  private followKernel(_: unknown, status: Kernel.Status): void {
    if (['starting', 'restarting', 'autorestarting', 'dead'].includes(status)) {
      this.restarted = true;
      this.forget();
    } else if (status === 'idle' && this.restarted) {
      this.restarted = false;
      void this.catchUp();
    }
  }

  private followConnection(_: unknown, status: Kernel.ConnectionStatus): void {
    if (status === 'connected') {
      void this.catchUp();
    }
  }

  private async catchUp(): Promise<void> {
    await this.panel.context.ready;
    // Listed first: a widget that appears while we wait may be missing from the answer.
    const widgets = findOurWidgets(this.panel);
    const reply = await this.kernel?.requestCommInfo({}).catch(() => null);
    if (reply?.content.status !== 'ok' || this.panel.isDisposed) {
      return;
    }
    const comms = reply.content.comms;
    clearDeadWidgets(widgets, (id) => id in comms);
    const ours = Object.keys(comms).findLast((id) => comms[id].target_name === TARGET);
    if (ours) {
      this.greet(ours);
    }
  }

  private read(_: unknown, message: KernelMessage.IMessage): void {
    if (KernelMessage.isCommCloseMsg(message) && message.content.comm_id === this.commId) {
      this.forget();
    }
    if (!KernelMessage.isCommMsgMsg(message) || message.content.data?.goalplan !== PROTOCOL) {
      return;
    }
    const data = message.content.data as unknown as Message;
    if (message.content.comm_id !== this.commId) {
      this.greet(message.content.comm_id);
    }
    if (data.kind === 'status') {
      // An earlier release in the kernel sends no cells.
      this.show({ ...data.status, planCells: data.status.planCells ?? [] });
    } else if (data.kind === 'write') {
      this.tell({ kind: 'written', cell: data.cell, text: data.text, ok: this.writer.write(data) });
    } else if (data.kind === 'run' && !document.hidden) {
      void runBelow(this.panel, data.below, data.source);
    }
  }

  /** The kernel learns that we are here, and sends its status and any write that we missed. */
  private greet(commId: string): void {
    this.commId = commId;
    this.tell({ kind: 'status' });
  }

  private tell(request: Request): void {
    const kernel = this.kernel;
    kernel
      ?.sendShellMessage(
        KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
          msgType: 'comm_msg',
          channel: 'shell',
          session: kernel.clientId,
          username: kernel.username,
          content: { comm_id: this.commId, data: { ...request, writes: true } },
        }),
      )
      .done.catch(() => null); // a restart cancels it
  }

  private forget(): void {
    this.commId = '';
    this.show(null);
  }

  private show(status: Status | null): void {
    this.status = status;
    this.changed.emit();
  }
}
