"""The product's own database, with two companies in it to start with."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import JSON, ForeignKey, func, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

from agui_hitl import Caller

DATA = Path(os.environ.get("PAYMENTS_DATA", Path(__file__).parent)).resolve()
STAFF = {
    "buyer": [],
    "head-of-research": [],
    "head-of-sales": [],
    "controller": ["finance"],
    "treasurer": ["finance"],
    "director": ["director"],
}

# SQLite has one writer at a time, so a worker's requests queue for a single connection.
engine = create_async_engine(
    f"sqlite+aiosqlite:///{DATA / 'books.db'}", pool_size=1, max_overflow=0
)
sessions = async_sessionmaker(engine)


class Base(MappedAsDataclass, DeclarativeBase):
    pass


class Company(Base):
    __tablename__ = "companies"
    id: Mapped[str] = mapped_column(primary_key=True)
    plan: Mapped[str]
    currency: Mapped[str]


class User(Base):
    __tablename__ = "users"
    token: Mapped[str] = mapped_column(primary_key=True)
    company: Mapped[str] = mapped_column(ForeignKey(Company.id))
    name: Mapped[str]
    roles: Mapped[list[str]] = mapped_column(JSON)


class Centre(Base):
    __tablename__ = "centres"
    company: Mapped[str] = mapped_column(ForeignKey(Company.id), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]


class Payment(Base):
    __tablename__ = "payments"
    key: Mapped[str] = mapped_column(primary_key=True)
    company: Mapped[str] = mapped_column(ForeignKey(Company.id), index=True)
    centre: Mapped[str]
    payee: Mapped[str]
    amount: Mapped[int]
    signed_by: Mapped[list[str]] = mapped_column(JSON)


@dataclass
class Books:
    """One company's view of the database. Each query here is limited to that company."""

    session: AsyncSession
    company: Company

    async def owner_of(self, centre: str) -> str | None:
        found = await self.session.get(Centre, (self.company.id, centre))
        return found.owner if found else None

    async def payments(self) -> Sequence[Payment]:
        return (
            await self.session.scalars(select(Payment).filter_by(company=self.company.id))
        ).all()

    async def spending(self) -> dict[str, int]:
        ours = select(Payment.centre, func.sum(Payment.amount)).filter_by(company=self.company.id)
        rows = await self.session.execute(ours.group_by(Payment.centre))
        return dict(rows.all())


@asynccontextmanager
async def open_books(caller: Caller) -> AsyncIterator[Books]:
    # Leaving the block commits, or rolls back if a tool has raised.
    async with sessions.begin() as session:
        yield Books(session, await session.get_one(Company, caller.tenant))


async def set_up() -> None:
    async with sessions.begin() as session:
        connection = await session.connection()
        await connection.exec_driver_sql("BEGIN IMMEDIATE")  # Workers may start together.
        await connection.run_sync(Base.metadata.create_all)
        if await session.scalar(select(Company)):
            return
        for company in (Company("north", "pro", "EUR"), Company("south", "basic", "USD")):
            session.add(company)
            for centre in ("research", "sales"):
                session.add(Centre(company.id, centre, owner=f"head-of-{centre}"))
            for name, roles in STAFF.items():
                # Fit only for a trial on loopback. Real tokens are random, and stored as hashes.
                session.add(User(f"{company.id}-{name}", company.id, name, roles))
