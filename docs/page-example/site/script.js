document.title += ", loaded";
