// Makes the options count for more than the page's own @page rules, and gives the page's height.
({ margin, unbroken }) => {
  const sheet = new CSSStyleSheet();
  sheet.insertRule(`@page { size: auto !important; margin: ${margin}in !important }`);
  if (unbroken) sheet.insertRule("* { break-before: auto !important; break-after: auto !important; break-inside: auto !important }");
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  return Math.max(document.documentElement.scrollHeight, document.body?.scrollHeight ?? 0);
};
