"""Unmodified libraries at work. Each tool must give the same in witling as in the machine's Python."""

import asyncio
import gzip
import importlib.metadata
import urllib.error
import urllib.request
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import bs4
import dateutil.parser
import httpx
import jinja2
import markdown
import openpyxl
import pypdf
import requests
import yaml
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
from witling import tool


@tool
def soup(folder: str, origin: str):
    page = Path(folder, "page.html")
    page.write_bytes('<meta charset="cp1252"><ul><li class=a>Zoë &amp; co<li><a href=/b>Two</a></ul>'.encode("cp1252"))
    parsed = bs4.BeautifulSoup(page.read_bytes(), "html.parser")
    return [parsed.select_one("li.a").contents[0], parsed.a["href"], importlib.metadata.version("beautifulsoup4")]


@tool
def workbook(folder: str, origin: str):
    book = openpyxl.Workbook()
    for row in ("day", "sold"), (datetime(2024, 2, 29), 2.5), ("sum", "=SUM(B2:B2)"):
        book.active.append(row)
    book.save(f"{folder}/sales.xlsx")
    return [[str(cell) for cell in row] for row in openpyxl.load_workbook(f"{folder}/sales.xlsx").active.values]


@tool
def document(folder: str, origin: str):
    def dictionary(**members):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in members.items()})

    writer = pypdf.PdfWriter()
    page = writer.add_blank_page(200, 200)
    font = dictionary(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
    text = DecodedStreamObject()
    text.set_data(b"BT /F 12 Tf 20 100 Td (Hello there) Tj ET")
    page.replace_contents(text)
    page.compress_content_streams()
    writer.write(f"{folder}/a.pdf")
    return [page.extract_text() for page in pypdf.PdfReader(f"{folder}/a.pdf").pages]


@tool
def template(folder: str, origin: str):
    Path(folder, "list.html").write_text("{% for it in items %}<b>{{ it }}</b>{% endfor %}")
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(folder), autoescape=True)
    return environment.get_template("list.html").render(items=["a<b", 2])


@tool
def formats(folder: str, origin: str):
    when = dateutil.parser.parse("1 July 2024 12:00").replace(tzinfo=ZoneInfo("Europe/Oslo"))
    return [when.isoformat(), yaml.safe_load("a: [1, é]"), markdown.markdown("| a |\n|---|\n| *b* |", extensions=["tables"])]


@tool
def with_urllib(folder: str, origin: str):
    with urllib.request.urlopen(f"{origin}/hops/2") as response:
        first = [response.status, response.url, response.read().decode()]
    echoed = urllib.request.urlopen(f"{origin}/coded/identity", "é".encode() * 300_000).read()
    try:
        urllib.request.urlopen(f"{origin}/go/404?none")
    except urllib.error.HTTPError as error:
        return [first, len(echoed), error.code, error.reason, error.read().decode()]


@tool
def with_requests(folder: str, origin: str):
    session = requests.Session()
    followed = session.get(f"{origin}/hops/2", timeout=60)
    session.get(f"{origin}/headers/0")
    unzipped = session.post(f"{origin}/coded/gzip", data=gzip.compress(b'{"a": 1}')).json()
    with session.get(f"{origin}/binary/3000000", stream=True) as response, open(f"{folder}/big", "wb") as file:
        file.writelines(response.iter_content(65536))
    with open(f"{folder}/big", "rb") as file:
        echoed = session.put(f"{origin}/coded/identity", data=file).content
    chunked = session.post(f"{origin}/coded/identity", data=iter([b"a", b"b"])).text
    return [followed.text, len(followed.history), session.cookies.get_dict(), unzipped, len(echoed), chunked]


@tool
async def with_httpx(folder: str, origin: str):
    followed = httpx.get(f"{origin}/hops/2", follow_redirects=True)
    with httpx.Client() as client:
        echoed = client.post(f"{origin}/coded/identity", json={"a": "é"}).json()
    async with httpx.AsyncClient(timeout=60) as client:
        responses = await asyncio.gather(*(client.get(f"{origin}/text/{size}") for size in range(0, 100_000, 1000)))
    return [followed.text, followed.reason_phrase, echoed, [len(response.text) for response in responses]]
