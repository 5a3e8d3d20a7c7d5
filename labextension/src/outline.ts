/**
 * Where a notebook's cells stand, and the text of ours that its file lacks.
 *
 * The kernel holds this for the next page, which puts back what the reload lost, and nothing that
 * the user deleted.
 */

import type { ISharedCell, YCodeCell } from '@jupyter/ydoc';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { hasMagic } from './kept';
import type { Place, SavedCell } from './protocol';

type Context = NotebookPanel['context'];

const outlines = new WeakMap<Context, Outline>();

/** Return a notebook's outline, which all its views share. */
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

  /** Cells that were put back, and have not got their outputs yet. */
  readonly restored = new Set<string>();

  /** Whether the kernel has had this notebook's outline. */
  isKnown = false;

  private saved = new Map<string, SavedCell>();
  private saving = this.saved;
  /** The text that a cell last ran or was given. Edits to a saved cell are the user's to save. */
  private readonly used = new Map<string, string>();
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
    return this.cells.map((cell) => ({
      id: cell.id,
      saved: this.saved.get(cell.id) ?? null,
      text: this.unsavedText(cell),
    }));
  }

  /** The file's own outline, for when the user has closed the notebook and discarded the rest. */
  get savedPlaces(): Place[] {
    return [...this.saved].map(([id, saved]) => ({ id, saved, text: null }));
  }

  /** Note that a cell is about to run this text, or has been given it. */
  noteText(id: string, text: string): void {
    const before = this.used.get(id);
    this.used.set(id, text);
    const isNews = before === undefined ? hash(text) !== this.saved.get(id)?.hash : text !== before;
    if (isNews && [text, before ?? ''].some(hasMagic) && !this.isFollowing) {
      this.changed.emit();
    }
  }

  /** Whether the cell reads as it does in the file. */
  isSaved(cell: ISharedCell): boolean {
    return this.hashOf(cell) === hash(cell.source);
  }

  /** Make a change that follows another page, whose own outline says more than this one could. */
  follow<Result>(change: () => Result): Result {
    this.isFollowing = true;
    try {
      return change();
    } finally {
      this.isFollowing = false;
    }
  }

  /** Take over from the page before: give each cell the id that it had there, and put back ours. */
  adopt(places: Place[] | undefined): void {
    const isFirst = !this.hasAdopted;
    this.hasAdopted = true;
    this.isKnown = !!places;
    if (places && isFirst && !this.context.model.collaborative) {
      const found = this.match(places);
      found.forEach((cell, { id }) => this.giveId(cell, id));
      this.follow(() => this.restore(places, found));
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
    swap(this.saved, old, id);
    swap(this.used, old, id);
  }

  private get cells(): ISharedCell[] {
    return this.context.model.sharedModel.cells;
  }

  private hashOf({ id }: ISharedCell): number | undefined {
    return this.saved.get(id)?.hash;
  }

  /** Return the text of a cell of ours that a reload would lose or set back, or else null. */
  private unsavedText(cell: ISharedCell): string | null {
    const text = this.saved.has(cell.id) ? this.used.get(cell.id) : cell.source;
    const canBeLost = cell.cell_type === 'code' && !this.context.model.collaborative;
    return canBeLost && text && hasMagic(text) && hash(text) !== this.hashOf(cell) ? text : null;
  }

  private restore(places: Place[], found: Map<Place, ISharedCell>): void {
    const notebook = this.context.model.sharedModel;
    let index = 0;
    for (const place of places) {
      const { id, saved, text } = place;
      let cell = found.get(place);
      // Else the file has changed in some other way since, and is the later word.
      if (text !== null && (cell ? hash(cell.source) === saved?.hash : !saved)) {
        cell ??= notebook.insertCell(index, { cell_type: 'code', id, metadata: { trusted: true } });
        cell.setSource(text);
        this.used.set(id, text);
        this.restored.add(id);
      }
      index = Math.max(index, cell ? this.cells.indexOf(cell) + 1 : 0);
    }
  }

  /** Match places to cells by id, or else by text: jupytext saves no ids, and nbstripout changes them. */
  private match(places: Place[]): Map<Place, ISharedCell> {
    const [found, free] = [new Map<Place, ISharedCell>(), new Set(this.cells)];
    const tests = [
      (place: Place, cell: ISharedCell) => cell.id === place.saved?.id,
      (place: Place, cell: ISharedCell) => cell.id === place.id,
      (place: Place, cell: ISharedCell) => !!place.saved && this.hashOf(cell) === place.saved.hash,
      (place: Place, cell: ISharedCell) => cell.source === place.text,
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
      this.cells.filter((cell) => this.isSaved(cell)).forEach(({ id }) => this.used.delete(id));
      this.changed.emit();
    }
  }

  private snapshot(): Map<string, SavedCell> {
    return new Map(this.cells.map(({ id, source }) => [id, { id, hash: hash(source) }]));
  }
}

/** Set a cell's id, for which the shared model has no setter. No undo takes this back. */
function setId(cell: ISharedCell, id: string): void {
  cell.transact(() => (cell as YCodeCell).ymodel.set('id', id), false);
}

function swap<Value>(map: Map<string, Value>, one: string, other: string): void {
  const moves = [
    [one, map.get(other)],
    [other, map.get(one)],
  ] as const;
  for (const [key, value] of moves) {
    if (value === undefined) {
      map.delete(key);
    } else {
      map.set(key, value);
    }
  }
}

/** Hash a text with FNV-1a, without the blank ends that a text format may drop. */
function hash(source: string): number {
  let sum = 0x811c9dc5;
  for (const character of source.trim().split('')) {
    sum = Math.imul(sum ^ character.charCodeAt(0), 0x01000193);
  }
  return sum;
}
