"use strict";(self.rspackChunkgoalplan_magics=self.rspackChunkgoalplan_magics||[]).push([[0],{21(e,t,r){var o=r(22),n=r.n(o),a=r(23),i=(r.n(a))()(n());i.push([e.id,`/* As an ipywidgets button looks. That style sheet is not loaded until a widget is shown. */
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

/* The kernel sends the button hidden, as it does nothing without this extension. */
.jp-Cell:has(.gp-has-kept) .jp-OutputArea .gp-keep,
.jp-OutputArea .gp-keep-below {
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

.gp-ask-again {
  margin-left: auto;
}

/* It is for a cell with no outputs, as after nbstripout. */
.jp-Cell:has(.jp-OutputArea .gp-keep) .gp-keep-in-fold {
  display: none;
}

.gp-keep-holder.gp-keep-holder > :last-child,
.gp-keep-holder .gp {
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

@media (width <= 760px) {
  .gp-fix {
    margin-left: var(--jp-cell-collapser-width);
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
`,""]),r.d(t,{},{A:i})},23(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var r="",o=void 0!==t[5];return t[4]&&(r+="@supports (".concat(t[4],") {")),t[2]&&(r+="@media ".concat(t[2]," {")),o&&(r+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),r+=e(t),o&&(r+="}"),t[2]&&(r+="}"),t[4]&&(r+="}"),r}).join("")},t.i=function(e,r,o,n,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(o)for(var p=0;p<this.length;p++){var c=this[p][0];null!=c&&(i[c]=!0)}for(var s=0;s<e.length;s++){var l=[].concat(e[s]);o&&i[l[0]]||(void 0!==a&&(void 0===l[5]||(l[1]="@layer".concat(l[5].length>0?" ".concat(l[5]):""," {").concat(l[1],"}")),l[5]=a),r&&(l[2]&&(l[1]="@media ".concat(l[2]," {").concat(l[1],"}")),l[2]=r),n&&(l[4]?(l[1]="@supports (".concat(l[4],") {").concat(l[1],"}"),l[4]=n):l[4]="".concat(n)),t.push(l))}},t}},22(e){e.exports=function(e){return e[1]}},14(e,t,r){r.r(t);var o=r(15),n=r.n(o),a=r(16),i=r.n(a),p=r(17),c=r.n(p),s=r(18),l=r.n(s),d=r(19),u=r.n(d),f=r(20),g=r.n(f),h=r(21),v={};v.styleTagTransform=g(),v.setAttributes=l(),v.insert=c().bind(null,"head"),v.domAPI=i(),v.insertStyleElement=u(),n()(h.A,v);let m=h.A&&h.A.locals?h.A.locals:void 0;r.d(t,{},{default:m})},15(e){var t=[];function r(e){for(var r=-1,o=0;o<t.length;o++)if(t[o].identifier===e){r=o;break}return r}function o(e,o){for(var n={},a=[],i=0;i<e.length;i++){var p=e[i],c=o.base?p[0]+o.base:p[0],s=n[c]||0,l="".concat(c," ").concat(s);n[c]=s+1;var d=r(l),u={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==d)t[d].references++,t[d].updater(u);else{var f=function(e,t){var r=t.domAPI(t);return r.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&r.update(e=t):r.remove()}}(u,o);o.byIndex=i,t.splice(i,0,{identifier:l,updater:f,references:1})}a.push(l)}return a}e.exports=function(e,n){var a=o(e=e||[],n=n||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var p=r(a[i]);t[p].references--}for(var c=o(e,n),s=0;s<a.length;s++){var l=r(a[s]);0===t[l].references&&(t[l].updater(),t.splice(l,1))}a=c}}},17(e){var t={};e.exports=function(e,r){var o=function(e){if(void 0===t[e]){var r=document.querySelector(e);if(window.HTMLIFrameElement&&r instanceof window.HTMLIFrameElement)try{r=r.contentDocument.head}catch(e){r=null}t[e]=r}return t[e]}(e);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(r)}},19(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},18(e,t,r){e.exports=function(e){var t=r.nc;t&&e.setAttribute("nonce",t)}},16(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(r){var o,n,a;o="",r.supports&&(o+="@supports (".concat(r.supports,") {")),r.media&&(o+="@media ".concat(r.media," {")),(n=void 0!==r.layer)&&(o+="@layer".concat(r.layer.length>0?" ".concat(r.layer):""," {")),o+=r.css,n&&(o+="}"),r.media&&(o+="}"),r.supports&&(o+="}"),(a=r.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(o,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},20(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);