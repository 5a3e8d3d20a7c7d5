"use strict";(self.rspackChunkgoalplan_magics=self.rspackChunkgoalplan_magics||[]).push([[1],{25(e,r,o){var t=o(23),p=o.n(t),a=o(24),n=(o.n(a))()(p());n.push([e.id,`.gp {
  --gp-text: var(--vscode-editor-foreground, var(--jp-content-font-color1, var(--colab-primary-text-color, #212121)));
  --gp-muted: color-mix(in srgb, var(--gp-text) 78%, transparent);
  --gp-line: var(--vscode-panel-border, var(--jp-border-color2, #8884));
  --gp-well: var(--vscode-textCodeBlock-background, var(--jp-cell-editor-background, #8881));
  --gp-accent: var(--vscode-charts-blue, var(--jp-brand-color1, #1976d2));
  --gp-tone: var(--gp-accent);
  color: var(--gp-text);
  font-family: var(--jp-content-font-family, sans-serif);
  font-size: var(--jp-content-font-size1, 14px);
  line-height: 1.5;
  max-width: 62em;
  margin: 2px 0;
  overflow-wrap: anywhere;
}
.gp .gp-good { --gp-tone: var(--vscode-charts-green, var(--jp-success-color1, #388e3c)); }
.gp .gp-warn { --gp-tone: var(--vscode-charts-yellow, var(--jp-warn-color1, #f57c00)); }
.gp .gp-bad { --gp-tone: var(--vscode-charts-red, var(--jp-error-color1, #d32f2f)); }
.gp .gp-quiet { --gp-tone: var(--vscode-descriptionForeground, var(--jp-border-color0, #9e9e9e)); }
.gp .gp-card {
  border: 1px solid var(--gp-line);
  border-left: 3px solid var(--gp-tone);
  border-radius: var(--jp-border-radius, 2px);
  padding: 8px 12px;
}
.gp .gp-head { display: flex; flex-wrap: wrap; gap: 2px 8px; align-items: baseline; }
.gp .gp-chip {
  border: 1px solid var(--gp-tone);
  background: color-mix(in srgb, var(--gp-tone) 16%, transparent);
  border-radius: 1em;
  padding: 0 8px;
  font-size: 0.86em;
  font-style: normal;
  white-space: nowrap;
}
.gp .gp-note { color: var(--gp-muted); font-size: 0.92em; }
.gp .gp-bar { border-left: 3px solid var(--gp-tone); padding: 2px 10px; }
.gp .gp-text { white-space: pre-wrap; }
.gp .gp-part { border-top: 1px solid var(--gp-line); margin-top: 6px; padding-top: 6px; }
.gp .gp-row { display: flex; align-items: baseline; margin: 3px 0; }
.gp .gp-row > :first-child { flex: 0 0 auto; min-width: 5.6em; text-align: center; }
.gp .gp-row > :last-child { flex: 1; min-width: 0; }
.gp .gp-beside { display: grid; grid-template-columns: repeat(auto-fit, minmax(16em, 1fr)); gap: 4px 16px; }
.gp .gp-unshown { text-decoration: underline wavy var(--vscode-charts-yellow, var(--jp-warn-color1, #f57c00)); }
.gp .gp-skipped { text-decoration: line-through; color: var(--gp-muted); }
.gp.gp :is(p, .gp-p, ol, ul, table, blockquote) { margin: 3px 0; }
.gp.gp ol.gp-step { margin: 0; padding-left: 2.4em; list-style: decimal; }
.gp.gp .gp-step > li { margin: 0; }
.gp.gp .gp-step > li > :is(h4, .gp-h):first-child { margin-top: 3px; }
.gp.gp .gp-step ol { list-style: decimal; }
.gp .gp-left-out { display: flex; align-items: baseline; }
.gp.gp .gp-ticked { display: grid; grid-template-columns: auto minmax(0, 1fr); align-items: start; }
.gp .gp-ticked > * { margin: 0; height: auto; overflow: visible; }
.gp .gp-ticked .gp { margin: 0; }
.gp .gp-ticked .widget-html-content { min-width: 0; }
.gp .gp-ticked > .jp-RenderedHTMLCommon { padding: 0; }
.gp .gp-ticked > .gp-wide { grid-column: 1 / -1; }
.gp .gp-ticked > .gp-tick { width: auto; height: 27px; }
.gp .gp-tick input { margin: 0 2px; cursor: pointer; }
.gp .gp-tick span { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
.gp.gp :is(h1, h2, h3, h4, .gp-h) { font-size: 1.05em; line-height: 1.5; margin: 6px 0 2px; font-weight: 600; }
.gp.gp pre {
  background: var(--gp-well);
  border: 1px solid var(--gp-line);
  margin: 3px 0;
  padding: 5px 8px;
  white-space: pre-wrap;
  word-break: normal;
  overflow-wrap: anywhere;
  font-family: var(--jp-code-font-family, monospace);
  font-size: var(--jp-code-font-size, 13px);
}
.gp.gp pre.gp-unwrapped { white-space: pre; overflow: auto; max-height: 28em; }
.gp.gp code { background: none; padding: 0; color: inherit; }
.gp.gp pre { color: inherit; }
.gp pre span { color: color-mix(in srgb, var(--gp-code, currentColor) 75%, var(--gp-text)); }
.gp summary { cursor: pointer; }
.gp summary:focus-visible { outline: 2px solid var(--gp-accent); }
.gp meter { appearance: none; width: 9em; height: 0.7em; vertical-align: middle; background: none; }
.gp meter::-webkit-meter-bar { background: var(--gp-line); border: 0; height: 0.7em; }
.gp meter::-webkit-meter-optimum-value { background: var(--gp-accent); }
.gp meter::-moz-meter-bar { background: var(--gp-accent); }
.gp :is(ins, del) { display: block; text-decoration: none; background: color-mix(in srgb, var(--gp-tone) 18%, transparent); }
.gp :is(.k, .kn, .kc, .ow) { --gp-code: var(--vscode-debugTokenExpression-name, var(--jp-mirror-editor-keyword-color, #008000)); font-weight: bold; }
.gp :is(.s1, .s2, .sd, .sa, .se) { --gp-code: var(--vscode-debugTokenExpression-string, var(--jp-mirror-editor-string-color, #ba2121)); }
.gp :is(.mi, .mf) { --gp-code: var(--vscode-debugTokenExpression-number, var(--jp-mirror-editor-number-color, #080)); }
.gp .c1 { --gp-code: var(--gp-muted); font-style: italic; }
.gp-button:focus-visible { outline: 2px solid var(--vscode-editor-foreground, var(--jp-content-font-color1, #212121)) !important; outline-offset: -2px; }
.gp-editor textarea { font-family: var(--jp-code-font-family, monospace); }
.gp .gp-if-at-work { display: var(--gp-at-work, none) !important; }
.gp .gp-unless-at-work { display: var(--gp-not-at-work, inline); }
.gp .gp-piece { margin: 2px 0; }
.gp .gp-piece details details { margin-left: 1em; }
.gp .gp-piece > details[open] { border-left: 1px solid var(--gp-line); padding-left: 8px; margin-left: -9px; }
.gp .gp-piece img { max-width: 100%; display: block; margin: 3px 0; }
.gp .gp-table { overflow-x: auto; }
.gp.gp table { margin-left: 0; overflow-wrap: normal; }
.gp-controls.gp-controls .gp-html { padding-right: 6px; height: auto; }
.gp-controls .gp-box:not(.gp-editor) { flex: 1 1 16em; width: auto; min-width: 9em; max-width: 28em; }
.gp-controls .gp-box.gp-turns { flex: 0 0 5em; min-width: 0; }
.gp-controls .gp-box > label { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
.gp-controls .gp-button.mod-primary { background: #1565c0; color: #fff; }
.gp-controls .gp-button.mod-warning { background: #b45309; color: #fff; }
.gp-share .widget-checkbox { margin-right: 10px; }
.jp-OutputArea:has(.gp-style) .jp-OutputArea-child:has(> .jp-RenderedHTML:empty),
.jp-OutputArea-child:has(> .jp-RenderedHTML > .gp-style:only-child) { display: none; }
.jp-OutputArea:has(.gp-style) .jp-OutputArea-child:has(> .lm-Panel.jp-OutputArea-output):not(:has(.jp-OutputArea-output > *)) { display: none; }
.jp-OutputArea:has(.gp-at-work):not(.jp-mod-outputsScrolled *) { overflow: visible; }
.jp-OutputArea-child:has(.gp-at-work):not(:has(.gp-question)) { position: sticky; bottom: 0; }
.jp-OutputArea-child:has(.gp-past-error):has(+ * [data-mime-type^="application/vnd.jupyter."]),
.jp-OutputArea-child:has(.gp-past-error) + .jp-OutputArea-child:has([data-mime-type^="application/vnd.jupyter."]) { display: none; }
`,""]),o.d(r,{},{A:n})},22(e,r,o){var t=o(23),p=o.n(t),a=o(24),n=o.n(a),i=o(25),g=n()(p());g.i(i.A),g.push([e.id,`/* As an ipywidgets button looks. That style sheet is not loaded until a widget is shown. */
.gp-keep,
.gp-fix,
.gp-action {
  height: 28px;
  margin: 2px;
  padding: 0 10px;
  border: 0;
  vertical-align: top;
  background: var(--jp-layout-color2);
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  cursor: pointer;
}

:is(.gp-keep, .gp-fix, .gp-action):hover {
  box-shadow: var(--jp-elevation-z2);
}

:is(.gp-keep, .gp-fix, .gp-action):focus-visible {
  outline: 2px solid var(--jp-content-font-color1);
  outline-offset: -2px;
}

:is(.gp-keep, .gp-action):disabled {
  opacity: 0.6;
  cursor: default;
}

/* The kernel sends these buttons hidden, as they do nothing without this extension. */
.jp-Cell:has(.gp-has-kept) .jp-OutputArea .gp-keep,
.jp-OutputArea :is(.gp-keep-below, .gp-skill, .gp-resume) {
  display: inline-block !important;
}

.gp-fold {
  display: flex;
  gap: 8px;
  align-items: center;
  padding: 2px 4px;
  contain: inline-size; /* so that it wraps in a narrow cell, and does not widen it */
}

.gp-fold-toggle {
  padding: 0;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color2);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  text-align: left;
  white-space: normal;
  cursor: pointer;
}

.gp-fold-toggle:hover {
  color: var(--jp-ui-font-color1);
}

.gp-ask-again,
.gp-keep-in-fold {
  height: 20px;
  margin: 0;
  white-space: nowrap;
}

.gp-fold-actions {
  position: sticky; /* in sight, however long the cell's lines are */
  right: 4px;
  display: flex;
  gap: 8px;
  margin-left: auto;
}

/* It is for a cell with no outputs, as after nbstripout. */
.jp-Cell:has(.jp-OutputArea .gp-keep) .gp-keep-in-fold {
  display: none;
}

.gp-saved.gp-saved:has(button) > :last-child,
.gp-saved:has(button) .gp {
  margin: 0;
  line-height: 0;
}

.gp-status {
  padding: 0 4px;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / var(--jp-statusbar-height, 24px) var(--jp-ui-font-family);
  white-space: nowrap;
}

.gp-status button {
  margin: 0 6px;
  padding: 0 6px;
  border: 1px solid var(--jp-border-color0);
  border-radius: var(--jp-border-radius);
  background: none;
  color: inherit;
  font: inherit;
  line-height: 1.3;
  cursor: pointer;
}

.gp-fix {
  min-width: 6em;
  margin: 4px 0 0 calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width));
}

/* Under a kept cell it would do the same as Repair. */
.jp-Cell:has(.gp-repair) .gp-fix {
  display: none;
}

@media (width <= 760px) {
  .gp-fix {
    margin-left: var(--jp-cell-collapser-width);
  }

  /* There is room for the buttons or for the words. */
  .gp-status:has(button) span {
    display: none;
  }
}

.cm-editor .gp-prose span {
  color: inherit;
  font-style: inherit;
  font-weight: inherit;
}

.gp-actions {
  display: flex;
  flex-wrap: wrap;
  gap: 4px;
  align-items: center;
}

.gp-main-action {
  background: var(--jp-brand-color1);
  color: var(--jp-ui-inverse-font-color1);
}

/* The merge view's own colours are for a light page only. */
.gp-difference .cm-editor {
  margin: 4px 0;
  border: 1px solid var(--jp-border-color2);
  font: var(--jp-code-font-size) var(--jp-code-font-family);
}

.gp-difference.gp-difference .cm-changedLine {
  background: color-mix(in srgb, var(--jp-success-color1) 16%, transparent);
}

.gp-difference.gp-difference .cm-deletedChunk {
  background: color-mix(in srgb, var(--jp-error-color1) 16%, transparent);
}

.gp-difference.gp-difference .cm-collapsedLines {
  background: var(--jp-layout-color2);
  color: var(--jp-ui-font-color2);
}

.gp .gp-chip[hidden] {
  display: none;
}

.gp .gp-difference .cm-editor :is(ins, del) {
  display: inline;
  background: none;
}
`,""]),o.d(r,{},{A:g})},24(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var o="",t=void 0!==r[5];return r[4]&&(o+="@supports (".concat(r[4],") {")),r[2]&&(o+="@media ".concat(r[2]," {")),t&&(o+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),o+=e(r),t&&(o+="}"),r[2]&&(o+="}"),r[4]&&(o+="}"),o}).join("")},r.i=function(e,o,t,p,a){"string"==typeof e&&(e=[[null,e,void 0]]);var n={};if(t)for(var i=0;i<this.length;i++){var g=this[i][0];null!=g&&(n[g]=!0)}for(var l=0;l<e.length;l++){var s=[].concat(e[l]);t&&n[s[0]]||(void 0!==a&&(void 0===s[5]||(s[1]="@layer".concat(s[5].length>0?" ".concat(s[5]):""," {").concat(s[1],"}")),s[5]=a),o&&(s[2]&&(s[1]="@media ".concat(s[2]," {").concat(s[1],"}")),s[2]=o),p&&(s[4]?(s[1]="@supports (".concat(s[4],") {").concat(s[1],"}"),s[4]=p):s[4]="".concat(p)),r.push(s))}},r}},23(e){e.exports=function(e){return e[1]}},15(e,r,o){o.r(r);var t=o(16),p=o.n(t),a=o(17),n=o.n(a),i=o(18),g=o.n(i),l=o(19),s=o.n(l),d=o(20),c=o.n(d),u=o(21),f=o.n(u),h=o(22),m={};m.styleTagTransform=f(),m.setAttributes=s(),m.insert=g().bind(null,"head"),m.domAPI=n(),m.insertStyleElement=c(),p()(h.A,m);let v=h.A&&h.A.locals?h.A.locals:void 0;o.d(r,{},{default:v})},16(e){var r=[];function o(e){for(var o=-1,t=0;t<r.length;t++)if(r[t].identifier===e){o=t;break}return o}function t(e,t){for(var p={},a=[],n=0;n<e.length;n++){var i=e[n],g=t.base?i[0]+t.base:i[0],l=p[g]||0,s="".concat(g," ").concat(l);p[g]=l+1;var d=o(s),c={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==d)r[d].references++,r[d].updater(c);else{var u=function(e,r){var o=r.domAPI(r);return o.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&o.update(e=r):o.remove()}}(c,t);t.byIndex=n,r.splice(n,0,{identifier:s,updater:u,references:1})}a.push(s)}return a}e.exports=function(e,p){var a=t(e=e||[],p=p||{});return function(e){e=e||[];for(var n=0;n<a.length;n++){var i=o(a[n]);r[i].references--}for(var g=t(e,p),l=0;l<a.length;l++){var s=o(a[l]);0===r[s].references&&(r[s].updater(),r.splice(s,1))}a=g}}},18(e){var r={};e.exports=function(e,o){var t=function(e){if(void 0===r[e]){var o=document.querySelector(e);if(window.HTMLIFrameElement&&o instanceof window.HTMLIFrameElement)try{o=o.contentDocument.head}catch(e){o=null}r[e]=o}return r[e]}(e);if(!t)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");t.appendChild(o)}},20(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},19(e,r,o){e.exports=function(e){var r=o.nc;r&&e.setAttribute("nonce",r)}},17(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(o){var t,p,a;t="",o.supports&&(t+="@supports (".concat(o.supports,") {")),o.media&&(t+="@media ".concat(o.media," {")),(p=void 0!==o.layer)&&(t+="@layer".concat(o.layer.length>0?" ".concat(o.layer):""," {")),t+=o.css,p&&(t+="}"),o.media&&(t+="}"),o.supports&&(t+="}"),(a=o.sourceMap)&&"u">typeof btoa&&(t+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(t,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},21(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}}}]);