/** Finding our outputs in the notebook's model, where they are whether or not they are drawn. */

import { CodeCell } from '@jupyterlab/cells';
import type { IDisplayData } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';

export const WIDGET_VIEW = 'application/vnd.jupyter.widget-view+json';
const OUR_FRAME = '<div class="gp tex2jax_ignore';
const OUR_STYLE = '<style>.gp';

type Outputs = CodeCell['model']['outputs'];

interface OurWidget {
  cell: CodeCell;
  output: ReturnType<Outputs['get']>;
  modelId: string;
  html: string;
}

/** A card, a note or a button of ours, and not what the code showed. */
export function isOurs(data: Record<string, unknown>): boolean {
  const html = data['text/html'];
  return html === '' || String(html).includes(OUR_FRAME) || String(html).includes(OUR_STYLE);
}

function listed(outputs: Outputs): OurWidget['output'][] {
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
}

/** For each output, the kernel's id for it if it is ours. */
export function slotIds(cell: CodeCell): unknown[] {
  return listed(cell.model.outputs).map(({ metadata }) => metadata.goalplan);
}

export function findOurWidgets(panel: NotebookPanel): OurWidget[] {
  const cells = panel.isDisposed ? [] : panel.content.widgets;
  return cells
    .filter((cell) => cell instanceof CodeCell)
    .flatMap((cell) =>
      listed(cell.model.outputs).flatMap((output) => {
        const view = output.data[WIDGET_VIEW] as { model_id: string } | undefined;
        const html = String(output.data['text/html']);
        return view && isOurs(output.data) ? [{ cell, output, modelId: view.model_id, html }] : [];
      }),
    );
}

/** Left alone, each would read "Error displaying widget: model not found". */
export function clearDeadWidgets(widgets: OurWidget[], isAlive: (id: string) => boolean): void {
  for (const { cell, output, modelId } of widgets) {
    const index = cell.isDisposed ? -1 : listed(cell.model.outputs).indexOf(output);
    if (index >= 0 && !isAlive(modelId)) {
      const saved = output.toJSON() as IDisplayData;
      const data = Object.entries(saved.data).filter(([kind]) => kind !== WIDGET_VIEW);
      cell.model.outputs.set(index, { ...saved, data: Object.fromEntries(data) });
    }
  }
}

/** The last cell that offers Approve for the plan with this ticket. */
export function cellShowingPlan(panel: NotebookPanel, ticket: string): CodeCell | undefined {
  return findOurWidgets(panel).findLast(({ html }) => html.includes(`gp-ticket-${ticket}`))?.cell;
}
