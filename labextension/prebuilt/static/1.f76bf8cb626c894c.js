"use strict";(self.rspackChunkgoalplan_magics=self.rspackChunkgoalplan_magics||[]).push([[1],{20(e,t,n){var o=n(21),r=n.n(o),a=n(22),i=(n.n(a))()(r());i.push([e.id,`/* As an ipywidgets button looks. That style sheet is not loaded until a widget is shown. */
.gp-keep {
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

.gp-keep:hover {
  box-shadow: var(--jp-elevation-z2);
}

.gp-keep:focus-visible {
  outline: 2px solid var(--jp-content-font-color1);
  outline-offset: -2px;
}

.gp-keep:disabled {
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
}

.gp-fold-toggle {
  padding: 0;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color2);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  text-align: left;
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
`,""]),n.d(t,{},{A:i})},22(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var n="",o=void 0!==t[5];return t[4]&&(n+="@supports (".concat(t[4],") {")),t[2]&&(n+="@media ".concat(t[2]," {")),o&&(n+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),n+=e(t),o&&(n+="}"),t[2]&&(n+="}"),t[4]&&(n+="}"),n}).join("")},t.i=function(e,n,o,r,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(o)for(var p=0;p<this.length;p++){var s=this[p][0];null!=s&&(i[s]=!0)}for(var c=0;c<e.length;c++){var l=[].concat(e[c]);o&&i[l[0]]||(void 0!==a&&(void 0===l[5]||(l[1]="@layer".concat(l[5].length>0?" ".concat(l[5]):""," {").concat(l[1],"}")),l[5]=a),n&&(l[2]&&(l[1]="@media ".concat(l[2]," {").concat(l[1],"}")),l[2]=n),r&&(l[4]?(l[1]="@supports (".concat(l[4],") {").concat(l[1],"}"),l[4]=r):l[4]="".concat(r)),t.push(l))}},t}},21(e){e.exports=function(e){return e[1]}},13(e,t,n){n.r(t);var o=n(14),r=n.n(o),a=n(15),i=n.n(a),p=n(16),s=n.n(p),c=n(17),l=n.n(c),u=n(18),d=n.n(u),f=n(19),h=n.n(f),g=n(20),v={};v.styleTagTransform=h(),v.setAttributes=l(),v.insert=s().bind(null,"head"),v.domAPI=i(),v.insertStyleElement=d(),r()(g.A,v);let m=g.A&&g.A.locals?g.A.locals:void 0;n.d(t,{},{default:m})},14(e){var t=[];function n(e){for(var n=-1,o=0;o<t.length;o++)if(t[o].identifier===e){n=o;break}return n}function o(e,o){for(var r={},a=[],i=0;i<e.length;i++){var p=e[i],s=o.base?p[0]+o.base:p[0],c=r[s]||0,l="".concat(s," ").concat(c);r[s]=c+1;var u=n(l),d={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==u)t[u].references++,t[u].updater(d);else{var f=function(e,t){var n=t.domAPI(t);return n.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&n.update(e=t):n.remove()}}(d,o);o.byIndex=i,t.splice(i,0,{identifier:l,updater:f,references:1})}a.push(l)}return a}e.exports=function(e,r){var a=o(e=e||[],r=r||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var p=n(a[i]);t[p].references--}for(var s=o(e,r),c=0;c<a.length;c++){var l=n(a[c]);0===t[l].references&&(t[l].updater(),t.splice(l,1))}a=s}}},16(e){var t={};e.exports=function(e,n){var o=function(e){if(void 0===t[e]){var n=document.querySelector(e);if(window.HTMLIFrameElement&&n instanceof window.HTMLIFrameElement)try{n=n.contentDocument.head}catch(e){n=null}t[e]=n}return t[e]}(e);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(n)}},18(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},17(e,t,n){e.exports=function(e){var t=n.nc;t&&e.setAttribute("nonce",t)}},15(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(n){var o,r,a;o="",n.supports&&(o+="@supports (".concat(n.supports,") {")),n.media&&(o+="@media ".concat(n.media," {")),(r=void 0!==n.layer)&&(o+="@layer".concat(n.layer.length>0?" ".concat(n.layer):""," {")),o+=n.css,r&&(o+="}"),n.media&&(o+="}"),n.supports&&(o+="}"),(a=n.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(o,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},19(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);