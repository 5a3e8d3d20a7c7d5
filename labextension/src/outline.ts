/**
 * Where a notebook's cells stand, and which of ours its file lacks.
 *
 * The kernel holds this for the next page, which can then tell a cell that a reload lost from one
 * that the user deleted.
 */

import type { ISharedCell, YCodeCell } from '@jupyter/ydoc';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { hasMagic } from './kept';
import type { Place, SavedCell } from './protocol';

type Context = NotebookPanel['context'];

const outlines = new WeakMap<Context, Outline>();

/** Two views of one notebook share it. */
export function outlineOf({ context }: NotebookPanel): Outline {
  const outline = outlines.get(context) ?? new Outline(context);
  outlines.set(context, outline);
  return outline;
}

export class Outline {
  /** The user has added, moved, deleted or run a cell, or saved or renamed the notebook. */
  readonly changed = new Signal<this, void>(this);

  /** Gives the id of each cell that is inserted, as by a move, a paste or an undo. */
  readonly inserted = new Signal<this, string>(this);

  /** Cells of ours that an earlier page ran after the save that this page loaded. */
  readonly lost = new Set<string>();

  /** Whether the kernel has had this notebook's outline. */
  isKnown = false;

  private saved = new Map<string, SavedCell>();
  private saving = this.saved;
  /** Cells of ours that have run since the last save, with the text that ran. */
  private readonly unsaved = new Map<string, string>();
  private hasAdopted = false;
  private isFollowing = false;

  constructor(private readonly context: Context) {
    void context.ready.then(() => {
      this.saved = this.snapshot();
      context.model.sharedModel.changed.connect((_, { cellsChange }) => {
        if (cellsChange) {
          this.followCells(cellsChange.flatMap(({ insert }) => insert ?? []));
        }
      });
    });
    context.saveState.connect(this.followSave, this);
    context.pathChanged.connect(() => this.changed.emit());
  }

  get places(): Place[] {
    return this.cells.map(({ id }) => ({
      id,
      saved: this.saved.get(id) ?? null,
      unsaved: this.unsaved.has(id),
    }));
  }

  /** Note that a cell is about to run. */
  noteRun(id: string, source: string): void {
    const before = this.unsaved.has(id);
    if (hasMagic(source)) {
      this.unsaved.set(id, source);
    } else {
      this.unsaved.delete(id);
    }
    if (before !== this.unsaved.has(id) && !this.isFollowing) {
      this.changed.emit();
    }
  }

  /** Whether the cell reads as it does in the file. */
  isSaved(cell: ISharedCell): boolean {
    return this.saved.get(cell.id)?.hash === hash(cell.source);
  }

  /** Make a change that follows another page, whose own outline says more than this one could. */
  follow(change: () => void): void {
    this.isFollowing = true;
    try {
      change();
    } finally {
      this.isFollowing = false;
    }
  }

  /** Take over from the page before: give each cell the id that it had there, and find the lost. */
  adopt(places: Place[] | undefined): void {
    const isFirst = !this.hasAdopted;
    this.hasAdopted = true;
    this.isKnown = !!places;
    if (!places || !isFirst || this.context.model.collaborative) {
      return; // a shared document loses nothing
    }
    const found = this.match(places);
    for (const place of places) {
      const cell = found.get(place);
      if (cell) {
        this.giveId(cell, place.id);
      }
      if (place.unsaved && (cell ? hash(cell.source) === place.saved?.hash : !place.saved)) {
        this.lost.add(place.id);
      }
    }
  }

  /** Have the kernel know this cell by `id`. A cell that has that id gets this one's. */
  giveId(cell: ISharedCell, id: string): void {
    const [old, holder] = [cell.id, this.cells.find((each) => each.id === id)];
    if (old === id) {
      return;
    }
    setId(cell, id);
    if (holder) {
      setId(holder, old);
    }
    const [mine, theirs] = [this.saved.get(old), this.saved.get(id)];
    put(this.saved, id, mine);
    put(this.saved, old, theirs);
  }

  private get cells(): ISharedCell[] {
    return this.context.model.sharedModel.cells;
  }

  /** By id, or else by text: jupytext and old formats save no ids, and nbstripout changes them. */
  private match(places: Place[]): Map<Place, ISharedCell> {
    const [found, free] = [new Map<Place, ISharedCell>(), new Set(this.cells)];
    const tests = [
      (place: Place, cell: ISharedCell) => cell.id === place.saved?.id,
      (place: Place, cell: ISharedCell) => cell.id === place.id,
      (place: Place, cell: ISharedCell) =>
        !!place.saved && this.saved.get(cell.id)?.hash === place.saved.hash,
    ];
    for (const fits of tests) {
      for (const place of places.filter((each) => !found.has(each))) {
        const cell = [...free].find((each) => fits(place, each));
        if (cell) {
          found.set(place, cell);
          free.delete(cell);
        }
      }
    }
    return found;
  }

  private followCells(added: ISharedCell[]): void {
    if (this.isFollowing) {
      return;
    }
    for (const cell of added) {
      this.inserted.emit(cell.id);
      // As when a cell is un-deleted after its copy took its id.
      if (this.cells.some((other) => other.id === cell.id && !added.includes(other))) {
        setId(cell, UUID.uuid4());
      }
    }
    this.changed.emit();
  }

  private followSave(_: unknown, state: string): void {
    if (state === 'started') {
      this.saving = this.snapshot();
    } else if (state === 'completed') {
      this.saved = this.saving;
      for (const cell of this.cells) {
        const isQueued = 'executionState' in cell && cell.executionState === 'running';
        if (this.isSaved(cell) && !(isQueued && this.unsaved.get(cell.id) === cell.source)) {
          this.unsaved.delete(cell.id);
        }
      }
      this.changed.emit();
    }
  }

  private snapshot(): Map<string, SavedCell> {
    return new Map(this.cells.map(({ id, source }) => [id, { id, hash: hash(source) }]));
  }
}

/** The shared model has no setter for it. No undo takes this back. */
function setId(cell: ISharedCell, id: string): void {
  cell.transact(() => (cell as YCodeCell).ymodel.set('id', id), false);
}

function put<Value>(map: Map<string, Value>, key: string, value: Value | undefined): void {
  if (value === undefined) {
    map.delete(key);
  } else {
    map.set(key, value);
  }
}

/** FNV-1a, of the text without the blank ends that a text format may drop. */
function hash(source: string): number {
  let sum = 0x811c9dc5;
  for (const character of source.trim().split('')) {
    sum = Math.imul(sum ^ character.charCodeAt(0), 0x01000193);
  }
  return sum;
}
