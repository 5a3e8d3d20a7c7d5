/** The page's end of the conversation with the kernel, whose messages protocol.ts lists. */

import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage, type Session } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { findCell, runBelow } from './cells';
import { OutputFollower } from './follow';
import { outlineOf } from './outline';
import { clearDeadWidgets, findOurWidgets, readCells, slotIds } from './outputs';
import { announcePage, viewsOf, writesFor } from './pages';
import { type Message, PROTOCOL, type Request, type Status, TARGET, type Write } from './protocol';
import { CellWriter } from './writes';

type PageWrite = Write & { page: string };

/**
 * One notebook's connection to the magics in its kernel.
 *
 * It reads and writes raw comm messages. A comm object would be lost at a page reload, and only
 * the first of several connections to a kernel may hold one.
 */
export class KernelLink {
  readonly changed = new Signal<this, void>(this);
  status: Status | null = null;
  private commId = '';
  private restarted = false;
  private handshakeWasEarly = false;
  /** Who has this notebook's outline. It outlives the connection. */
  private outlineHolder: { model: Kernel.IModel; commId: string } | undefined;
  private notes = '';
  private isOutlineBehind = false;
  private hasSentOutline = false;
  /** By cell, the last write that found it gone. It may have been cut, or be un-deleted. */
  private readonly missed = new Map<string, PageWrite>();
  private readonly writer: CellWriter;
  private readonly follower: OutputFollower;

  constructor(
    readonly panel: NotebookPanel,
    readonly kernels: Kernel.IManager,
    private readonly sessions: Session.IManager,
  ) {
    this.writer = new CellWriter(panel);
    this.follower = new OutputFollower(panel, this.writer, () => this.isOnlyNotebook());
    NotebookActions.executionScheduled.connect(this.beforeRun, this);
    outlineOf(panel).changed.connect(this.sendOutline, this);
    outlineOf(panel).inserted.connect(this.welcomeBack, this);
    const session = panel.sessionContext;
    session.kernelChanged.connect(this.attach, this);
    session.statusChanged.connect(this.followKernel, this);
    session.connectionStatusChanged.connect(this.followConnection, this);
    session.iopubMessage.connect(this.read, this);
    panel.disposed.connect(() => {
      void this.forgetUnsaved();
      Signal.clearData(this.writer);
      Signal.clearData(this);
    });
    this.attach();
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.panel.sessionContext.session?.kernel ?? null;
  }

  sendDecision(cell: string, accepted: boolean): void {
    if (this.commId) {
      void this.send({ kind: 'decided', cell, accepted });
    }
  }

  /** Ask the kernel for a cell's outputs and text, as the page may be behind. */
  askForOutputs(cell: string): void {
    if (this.commId) {
      void this.send({ kind: 'outputs', cell });
    }
  }

  private attach(): void {
    this.forget();
    // With no such target, JupyterLab would close the comm.
    this.kernel?.registerCommTarget(TARGET, () => undefined);
    this.kernel?.anyMessage.connect(this.writer.takeOverPayload, this.writer);
    void this.catchUp();
  }

  private isOnlyNotebook(): boolean {
    const sharing = [...this.sessions.running()].filter((s) => s.kernel?.id === this.kernel?.id);
    return sharing.every(
      ({ path, type }) => type !== 'notebook' || path === this.panel.context.path,
    );
  }

  private followKernel(_: unknown, status: Kernel.Status): void {
    if (['starting', 'restarting', 'autorestarting', 'dead'].includes(status)) {
      this.restarted = this.isOutlineBehind = true;
      this.outlineHolder = undefined;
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

  /** Clear the widgets that the kernel no longer has, and greet its comm if it has one. */
  private async catchUp(): Promise<void> {
    await this.panel.context.ready;
    announcePage(this.panel);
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
      this.handshake(ours);
    }
  }

  private read(_: unknown, message: KernelMessage.IMessage): void {
    if (KernelMessage.isCommCloseMsg(message) && message.content.comm_id === this.commId) {
      this.forget();
    }
    if (!KernelMessage.isCommMsgMsg(message) || message.content.data?.goalplan !== PROTOCOL) {
      this.follower.read(message);
      return;
    }
    const data = message.content.data as unknown as Message;
    if (message.content.comm_id !== this.commId) {
      this.handshake(message.content.comm_id);
      this.handshakeWasEarly = true;
    } else if (this.handshakeWasEarly && data.kind === 'status' && data.status.running) {
      // The first magic opens the comm before it listens, so that handshake would wait for its end.
      this.handshakeWasEarly = false;
      this.handshake(this.commId);
    }
    if (data.to && data.to !== this.kernel?.clientId) {
      return;
    }
    if (data.kind === 'outputs') {
      outlineOf(this.panel).follow(() => this.follower.catchUp(data, !!data.to));
    } else if (data.kind === 'outlines') {
      outlineOf(this.panel).adopt(data.byPath[this.panel.context.path]);
      if (this.hasSentOutline) {
        this.sendOutline(); // that one lacked the cells that were just put back
      }
    } else if (data.kind === 'status') {
      // What was sent just before a run waits in the kernel's queue until that ends.
      const hasBegun = data.status.running && !this.status?.running && this.writer.isRunning;
      this.show(data.status);
      if (this.kernel && data.status.takesOutlines) {
        this.outlineHolder = { model: this.kernel.model, commId: this.commId };
      }
      if (hasBegun || this.isOutlineBehind) {
        this.sendOutline();
      }
    } else if (data.kind === 'write') {
      this.write(data);
    } else if (data.kind === 'read' && findCell(this.panel, data.cell)) {
      const cells = readCells(this.panel, data.withOutputs);
      void this.send({ kind: 'cells', request: data.request, cells });
    } else if (data.kind === 'run' && (data.to || !document.hidden)) {
      if (viewsOf(this.panel)[0] === this.panel) {
        void runBelow(this.panel, data.below, data.source);
      }
    }
  }

  /** Write a cell and report how that went. A second tab that lacks the cell reports nothing. */
  private write(write: PageWrite): void {
    const cell = findCell(this.panel, write.cell);
    if (cell) {
      this.missed.delete(write.cell);
    } else {
      this.missed.set(write.cell, write);
    }
    const isInvolved = cell || write.page === this.kernel?.clientId;
    if (isInvolved && writesFor(this.panel, write.page)) {
      const act = () => this.writer.write(write);
      const isAnothers = write.page && write.page !== this.kernel?.clientId;
      const ok = isAnothers ? outlineOf(this.panel).follow(act) : act();
      void this.send({ kind: 'written', cell: write.cell, text: write.text, ok });
    }
  }

  /** Bring a moved, pasted or un-deleted cell up to date. It is made anew, as it was when it left. */
  private welcomeBack(_: unknown, id: string): void {
    // Not at once: JupyterLab has yet to give it the outputs that came meanwhile.
    setTimeout(() => {
      const [cell, write] = [findCell(this.panel, id), this.missed.get(id)];
      if (write) {
        this.write(write);
      }
      if (cell && slotIds(cell).some(Boolean)) {
        this.askForOutputs(id);
      }
    });
  }

  private beforeRun(_: unknown, { notebook, cell }: { notebook: unknown; cell: Cell }): void {
    if (notebook === this.panel.content) {
      outlineOf(this.panel).noteText(cell.model.id, cell.model.sharedModel.getSource());
    }
    this.sendNotes();
  }

  private sendOutline(): void {
    this.isOutlineBehind = !this.status?.takesOutlines;
    if (!this.isOutlineBehind) {
      this.hasSentOutline = true;
      const { places } = outlineOf(this.panel);
      void this.send({ kind: 'outline', path: this.panel.context.path, places });
    }
  }

  /** Have the kernel forget a closed notebook's unsaved cells, through a new connection. */
  private async forgetUnsaved(): Promise<void> {
    const { panel, outlineHolder: holder } = this;
    const isAlive = [...this.kernels.running()].some(({ id }) => id === holder?.model.id);
    if (holder && isAlive && !viewsOf(panel).length) {
      const kernel = this.kernels.connectTo({ model: holder.model, handleComms: false });
      this.commId = holder.commId;
      const places = outlineOf(panel).savedPlaces;
      await this.send({ kind: 'outline', path: panel.context.path, places }, kernel);
      kernel.dispose();
    }
  }

  /** Send the markdown cells. The kernel passes them to the model only if `share` allows it. */
  private sendNotes(): void {
    const cells = this.panel.isDisposed ? [] : this.panel.content.widgets.map(({ model }) => model);
    const notes = cells
      .filter(({ type }) => type === 'markdown')
      .map((cell) => cell.sharedModel.getSource());
    if (this.commId && JSON.stringify(notes) !== this.notes) {
      this.notes = JSON.stringify(notes);
      void this.send({ kind: 'notes', notes });
    }
  }

  /** Greet the kernel, which answers with its status and any write that this page missed. */
  private handshake(commId: string): void {
    this.commId = commId;
    void this.send({ kind: 'status' });
    this.sendNotes();
  }

  private async send(request: Request, kernel = this.kernel): Promise<void> {
    await kernel
      ?.sendShellMessage(
        KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
          msgType: 'comm_msg',
          channel: 'shell',
          session: kernel.clientId,
          username: kernel.username,
          content: { comm_id: this.commId, data: { ...request, writes: true, follows: true } },
        }),
      )
      .done.catch(() => null); // a restart cancels it
  }

  private forget(): void {
    this.commId = this.notes = '';
    this.missed.clear();
    this.follower.forget();
    this.show(null);
  }

  private show(status: Status | null): void {
    this.status = status;
    this.changed.emit();
  }
}
