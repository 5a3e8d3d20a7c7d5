"use strict";(self.rspackChunkgoalplan_magics=self.rspackChunkgoalplan_magics||[]).push([[1],{20(e,t,r){var n=r(21),o=r.n(n),a=r(22),i=(r.n(a))()(o());i.push([e.id,`/* As an ipywidgets button looks. That style sheet is not loaded until a widget is shown. */
.gp-keep,
.gp-fix,
.gp-replace {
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

:is(.gp-keep, .gp-fix, .gp-replace):hover {
  box-shadow: var(--jp-elevation-z2);
}

:is(.gp-keep, .gp-fix, .gp-replace):focus-visible {
  outline: 2px solid var(--jp-content-font-color1);
  outline-offset: -2px;
}

:is(.gp-keep, .gp-replace):disabled {
  opacity: 0.6;
  cursor: default;
}

/* The kernel sends the button hidden, as it does nothing without this extension. */
.jp-Cell:has(.gp-has-kept) .jp-OutputArea .gp-keep,
.jp-OutputArea .gp-keep-below,
.jp-OutputArea .gp-replace {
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

/* For a cell with no outputs, as after nbstripout. */
.gp-keep-in-fold {
  height: 20px;
  margin: 0 0 0 auto;
  white-space: nowrap;
}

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
`,""]),r.d(t,{},{A:i})},22(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var r="",n=void 0!==t[5];return t[4]&&(r+="@supports (".concat(t[4],") {")),t[2]&&(r+="@media ".concat(t[2]," {")),n&&(r+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),r+=e(t),n&&(r+="}"),t[2]&&(r+="}"),t[4]&&(r+="}"),r}).join("")},t.i=function(e,r,n,o,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(n)for(var p=0;p<this.length;p++){var s=this[p][0];null!=s&&(i[s]=!0)}for(var l=0;l<e.length;l++){var c=[].concat(e[l]);n&&i[c[0]]||(void 0!==a&&(void 0===c[5]||(c[1]="@layer".concat(c[5].length>0?" ".concat(c[5]):""," {").concat(c[1],"}")),c[5]=a),r&&(c[2]&&(c[1]="@media ".concat(c[2]," {").concat(c[1],"}")),c[2]=r),o&&(c[4]?(c[1]="@supports (".concat(c[4],") {").concat(c[1],"}"),c[4]=o):c[4]="".concat(o)),t.push(c))}},t}},21(e){e.exports=function(e){return e[1]}},13(e,t,r){r.r(t);var n=r(14),o=r.n(n),a=r(15),i=r.n(a),p=r(16),s=r.n(p),l=r(17),c=r.n(l),u=r(18),d=r.n(u),f=r(19),g=r.n(f),h=r(20),v={};v.styleTagTransform=g(),v.setAttributes=c(),v.insert=s().bind(null,"head"),v.domAPI=i(),v.insertStyleElement=d(),o()(h.A,v);let m=h.A&&h.A.locals?h.A.locals:void 0;r.d(t,{},{default:m})},14(e){var t=[];function r(e){for(var r=-1,n=0;n<t.length;n++)if(t[n].identifier===e){r=n;break}return r}function n(e,n){for(var o={},a=[],i=0;i<e.length;i++){var p=e[i],s=n.base?p[0]+n.base:p[0],l=o[s]||0,c="".concat(s," ").concat(l);o[s]=l+1;var u=r(c),d={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==u)t[u].references++,t[u].updater(d);else{var f=function(e,t){var r=t.domAPI(t);return r.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&r.update(e=t):r.remove()}}(d,n);n.byIndex=i,t.splice(i,0,{identifier:c,updater:f,references:1})}a.push(c)}return a}e.exports=function(e,o){var a=n(e=e||[],o=o||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var p=r(a[i]);t[p].references--}for(var s=n(e,o),l=0;l<a.length;l++){var c=r(a[l]);0===t[c].references&&(t[c].updater(),t.splice(c,1))}a=s}}},16(e){var t={};e.exports=function(e,r){var n=function(e){if(void 0===t[e]){var r=document.querySelector(e);if(window.HTMLIFrameElement&&r instanceof window.HTMLIFrameElement)try{r=r.contentDocument.head}catch(e){r=null}t[e]=r}return t[e]}(e);if(!n)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");n.appendChild(r)}},18(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},17(e,t,r){e.exports=function(e){var t=r.nc;t&&e.setAttribute("nonce",t)}},15(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(r){var n,o,a;n="",r.supports&&(n+="@supports (".concat(r.supports,") {")),r.media&&(n+="@media ".concat(r.media," {")),(o=void 0!==r.layer)&&(n+="@layer".concat(r.layer.length>0?" ".concat(r.layer):""," {")),n+=r.css,o&&(n+="}"),r.media&&(n+="}"),r.supports&&(n+="}"),(a=r.sourceMap)&&"u">typeof btoa&&(n+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(n,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},19(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);