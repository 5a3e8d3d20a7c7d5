/** The entry point: it links each notebook to its kernel, and adds our commands and status item. */

import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from '@jupyterlab/codemirror';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { IStatusBar } from '@jupyterlab/statusbar';
import type { Widget } from '@lumino/widgets';

import { followButtons, offerFix, takeOverClicks } from './buttons';
import { addCommands } from './commands';
import { foldKeptParts, plainProse } from './editor';
import {
  keepQuestionsInReach,
  leaveOnEscape,
  passFocusOn,
  passShortcutsOn,
  sendTypingOnUnload,
} from './keyboard';
import { KernelLink } from './link';
import { addView, sharePage } from './pages';
import { drawProposals } from './proposal';
import { StatusItem } from './status';

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  editors: IEditorExtensionRegistry,
  languages: IEditorLanguageRegistry,
  palette: ICommandPalette | null,
  statusBar: IStatusBar | null,
): void {
  const links = new WeakMap<Widget, KernelLink>();
  const current = () => links.get(app.shell.currentWidget as Widget);
  const item = new StatusItem((command) => void app.commands.execute(command));
  const refresh = () => item.display(current()?.status ?? null);

  const follow = (panel: NotebookPanel) => {
    addView(panel);
    const link = new KernelLink(panel, app.serviceManager.kernels, app.serviceManager.sessions);
    links.set(panel, link);
    link.changed.connect(refresh);
    followButtons(link);
    takeOverClicks(link);
    offerFix(link);
    keepQuestionsInReach(link);
    passFocusOn(panel);
    leaveOnEscape(panel);
    sharePage(panel);
  };
  notebooks.forEach(follow);
  notebooks.widgetAdded.connect((_, panel) => follow(panel));

  editors.addExtension({
    name: 'goalplan-magics:fold',
    factory: ({ inline }) =>
      inline ? EditorExtensionRegistry.createImmutableExtension([foldKeptParts, plainProse]) : null,
  });
  drawProposals((node) => {
    const panel = notebooks.find((each) => each.node.contains(node));
    return panel && links.get(panel);
  }, languages);
  sendTypingOnUnload();
  passShortcutsOn(app);
  addCommands(app, palette, current);
  statusBar?.registerStatusItem('goalplan-magics:status', {
    item,
    align: 'left',
    rank: 10,
    priority: 1, // or a narrow window would hide it
    isActive: () => !!item.node.textContent,
    activeStateChanged: item.changed,
  });
  app.shell.currentChanged?.connect(refresh);
  refresh();
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'goalplan-magics:plugin',
  description: 'Approve, kept parts and a status bar item for goalplan-magics.',
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry, IEditorLanguageRegistry],
  optional: [ICommandPalette, IStatusBar],
  activate,
};

export default plugin;
